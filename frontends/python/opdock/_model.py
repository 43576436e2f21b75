"""ONNX models."""

import functools
import operator
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from opdock import _core
from opdock._conversion import DLPACK_HOST
from opdock._core import Device, DType
from opdock._creation import asarray, zeros
from opdock._dtypes import FLOATS
from opdock._numbers import PYTHON_DATA, has_fractions
from opdock._settings import fallback_number, thread_count
from opdock._tensor import Tensor
from opdock._typing import DeviceLike, Fallback, Operand, PathLike

ModelBytes: TypeAlias = bytes | bytearray | memoryview

PortKind: TypeAlias = Literal["tensor", "sequence", "map", "map_rows"]

# By od_model_value_kind.
_KINDS: tuple[PortKind, ...] = ("tensor", "sequence", "map", "map_rows")
# Each selection of outputs has plans of its own, so a model keeps only the latest.
_KEPT_SELECTIONS = 8


@dataclass(frozen=True)
class Port:
    """An input or an output, as the file declares it. None stands for what it leaves open."""

    name: str
    dtype: DType | None
    shape: tuple[int | None, ...] | None
    has_default: bool
    text: str = field(repr=False)
    # For each axis, the name of a free extent, or None.
    dimension_names: tuple[str | None, ...] | None = None
    # The narrow float whose codes its bytes are, such as "float8e5m2"; else empty.
    narrow_type: str = field(default="", repr=False)
    # For any but "tensor", the dtype and the shape are those of the tensors or values within.
    # "map_rows" is a sequence of maps, as ZipMap gives it.
    kind: PortKind = field(default="tensor", repr=False)
    is_optional: bool = field(default=False, repr=False)
    has_strings: bool = field(default=False, repr=False)
    has_string_keys: bool = field(default=False, repr=False)

    @property
    def is_plain_tensor(self) -> bool:
        return self.kind == "tensor" and not self.is_optional and not self.has_strings

    def __str__(self) -> str:
        return self.text


def _port(
    name: str,
    dtype: DType | None,
    shape: tuple[int, ...] | None,
    has_default: bool,
    text: str,
    dimension_names: list[str],
    narrow_type: str,
    kind: int,
    is_optional: bool,
    has_strings: bool,
    has_string_keys: bool,
) -> Port:
    rest = (narrow_type, _KINDS[kind], is_optional, has_strings, has_string_keys)
    if shape is None:
        return Port(name, dtype, None, has_default, text, None, *rest)
    extents = tuple(None if size < 0 else size for size in shape)
    names = tuple(each or None for each in dimension_names)
    return Port(name, dtype, extents, has_default, text, names, *rest)


@dataclass(frozen=True)
class Metadata:
    """What a model's file says about itself. `custom` holds its metadata_props."""

    producer_name: str
    producer_version: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    version: int | None
    ir_version: int
    custom: dict[str, str]
    has_external_data: bool = False


class Outputs(dict[str, Any]):
    """A model's results by name, in its order. A position serves as a key too.

    Each is a Tensor, unless its port says otherwise; see docs/onnx-values.md.
    """

    def __init__(self, names: list[str], results: list[Any]) -> None:
        super().__init__(zip(names, results, strict=True))
        # A model may list one output twice.
        self._names = names

    def __getitem__(self, key: str | int) -> Any:
        return super().__getitem__(key if isinstance(key, str) else self._names[key])


class Decoder:
    """A text that a model continues, with its KV cache. `Model.decoder` makes one."""

    def __init__(self, made: _core.Decoder, max_tokens: int, host: Device) -> None:
        self._made = made
        self._host = host
        self.max_tokens = max_tokens

    @property
    def length(self) -> int:
        """The number of tokens so far."""
        return self._made.length()

    def step(self, ids: Operand) -> Tensor:
        """Appends ids of [batch, tokens], and gives the next token's logits, [batch, vocabulary].

        A step that fails, as one that would pass `max_tokens` does, leaves the decoder as it was.
        """
        return self._made.step(ids if isinstance(ids, Tensor) else asarray(ids, None, self._host))

    def rewind(self, length: int) -> None:
        """Keeps the first `length` tokens."""
        self._made.rewind(operator.index(length))

    def __repr__(self) -> str:
        return f"<Decoder with {self.length} of {self.max_tokens} tokens>"


def _select(name: str, opened: _core.Model, outputs: tuple[str, ...]) -> "Model":
    return Model(name, opened.select(outputs))


def _keys_of(port: Port, entries: Mapping[Any, Any]) -> Any:
    if port.has_string_keys:
        return np.array(list(entries), object)
    try:
        return np.array(list(map(operator.index, entries)), np.int64)
    except TypeError:
        raise TypeError(f"input {port} takes a dict whose keys are integers") from None


def _as_names(outputs: Sequence[str]) -> tuple[str, ...]:
    if isinstance(outputs, str):
        raise TypeError(f"pass a list of the outputs' names, such as [{outputs!r}]")
    return tuple(outputs)


class Model:
    """A model that `load` has opened. Any number of threads may run it at once."""

    def __init__(self, name: str, opened: _core.Model) -> None:
        self._name = name
        self._opened = opened
        self.device: Device = opened.device()
        self.inputs = tuple(_port(*fields) for fields in opened.inputs())
        self.outputs = tuple(_port(*fields) for fields in opened.outputs())
        self._ports = {port.name: port for port in self.inputs}
        self._output_names = [port.name for port in self.outputs]
        self._is_plain = all(port.is_plain_tensor for port in self.inputs + self.outputs)
        # Arrays are shared where they lie. The plan moves them, if it has to.
        self._home = self.device if self.device.dlpack == DLPACK_HOST else None
        # The selection is None for the whole model.
        self._last_run: tuple[Model | None, dict[str, Any]] | None = None
        # It does not refer to `self`, so that a model that is dropped is freed at once.
        self._selection = functools.lru_cache(_KEPT_SELECTIONS)(
            functools.partial(_select, name, opened)
        )

    @functools.cached_property
    def metadata(self) -> Metadata:
        return Metadata(**self._opened.metadata())

    def select(self, outputs: Sequence[str]) -> "Model":
        """A model that gives only these outputs, and does only the work that they need.

        It shares the weights. An input that the outputs do not need may be left out.
        """
        return _select(self._name, self._opened, _as_names(outputs))

    def _selected(self, outputs: Sequence[str] | None) -> "Model":
        if outputs is None or outputs == self._output_names:
            return self
        return self._selection(_as_names(outputs))

    def _by_name(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(inputs, Mapping) or not all(isinstance(name, str) for name in inputs):
            names = ", ".join(f"{port.name!r}: ..." for port in self.inputs if not port.has_default)
            raise TypeError(f"pass the inputs by name, as {{{names}}}")
        return dict(inputs)

    def _tensors(self, inputs: Mapping[str, Operand]) -> dict[str, Tensor]:
        return {name: self._tensor(name, value) for name, value in self._by_name(inputs).items()}

    def _convert(self, name: str, value: Any) -> Any:
        """An input of any kind, in a form that binding/model_values.hpp names."""
        port = self._ports.get(name)
        if port is None or port.kind == "tensor":
            return self._elements(name, value)
        if port.kind == "sequence":
            if not isinstance(value, (list, tuple)):
                raise TypeError(f"input {port} takes a list, not {type(value).__name__}")
            return [self._elements(name, item) for item in value]
        if not isinstance(value, Mapping):
            raise TypeError(f"input {port} takes a dict, not {type(value).__name__}")
        return _keys_of(port, value), self._map_values(port, list(value.values()))

    def _map_values(self, port: Port, values: list[Any]) -> Any:
        # The usual case, which must not cost more than a small model's run.
        if port.dtype is DType.f32 and set(map(type, values)) <= {int, float}:
            return np.array(values, np.float32)
        return self._elements(port.name, values)

    def _elements(self, name: str, value: Any) -> Any:
        port = self._ports.get(name)
        if port is not None and port.has_strings and not isinstance(value, Tensor):
            return np.asarray(value, object, order="C")
        return self._tensor(name, value)

    def _tensor(self, name: str, value: Operand) -> Tensor:
        if isinstance(value, Tensor):
            return value
        has_no_dtype = isinstance(value, PYTHON_DATA) and not isinstance(value, np.generic)
        port = self._ports.get(name) if has_no_dtype else None
        if port is not None and port.narrow_type:
            raise TypeError(f"input {port} takes codes, not numbers; pass an array of uint8")
        dtype = None if port is None else port.dtype
        if dtype is not None and dtype not in FLOATS and has_fractions(value):
            raise ValueError(f"input {name!r} is {dtype.name}, but has fractions; round them first")
        try:
            return asarray(value, dtype, self._home)
        except TypeError as error:
            raise TypeError(f"input {name!r}: {error}") from None

    def run(
        self,
        inputs: Mapping[str, Any],
        *,
        outputs: Sequence[str] | None = None,
        out: Mapping[str, Tensor] | None = None,
    ) -> Outputs:
        """Runs the model on arrays, tensors or lists, given by name.

        The results are on the model's device, and later runs leave them alone. Those that `out`
        names are written to its tensors. With `outputs`, it runs as `select(outputs)` would.
        """
        model = self._selected(outputs)
        names = model._output_names
        if not model._is_plain:
            if out:
                raise ValueError("`out` needs a model whose inputs and outputs are plain tensors")
            values = self._by_name(inputs)
            self._last_run = None
            results = model._opened.run_values(values, self._convert, None)
            self._last_run = (None if model is self else model, values)
            return Outputs(names, results)
        out = out or {}
        for name, target in out.items():
            if name not in names:
                raise ValueError(f"there is no output {name!r}; the run gives {names}")
            if not isinstance(target, Tensor):
                raise TypeError(f"output {name!r} must be a Tensor; opdock.asarray makes one")
        tensors = self._tensors(inputs)
        self._last_run = None
        results = model._opened.run(tensors, [out.get(name) for name in names])
        self._last_run = (None if model is self else model, tensors)
        return Outputs(names, results)

    def decoder(
        self, max_tokens: int = 2048, inputs: Mapping[str, Operand] | None = None
    ) -> Decoder:
        """Starts a text of at most `max_tokens`. Any number of decoders may share the model.

        `inputs` are those that a decoder cannot supply, such as an encoder's output.
        """
        made = self._opened.decoder(operator.index(max_tokens), self._tensors(inputs or {}))
        return Decoder(made, max_tokens, self.device.host)

    def explain(self, inputs: Mapping[str, Any] | None = None) -> str:
        """Where each step runs, and why, for these inputs or else for the last run.

        Before the first run it takes zeros, with 1 for each free extent.
        """
        run = self._last_run if inputs is None else (None, self._by_name(inputs))
        selection, values = run or (None, self._zeros())
        texts = (selection or self)._opened.explain(values, self._convert)
        if len(texts) == 1:
            return texts[0]
        return "".join(f"plan {i} of {len(texts)}\n{text}" for i, text in enumerate(texts, 1))

    def _zeros(self) -> dict[str, Tensor]:
        made = {}
        for port in self.inputs:
            if port.has_default or port.is_optional:
                continue
            if port.dtype is None or port.shape is None or port.kind != "tensor":
                raise ValueError(f"the model leaves {port} open; pass inputs to explain")
            shape = [1 if extent is None else extent for extent in port.shape]
            made[port.name] = zeros(shape, port.dtype, self.device.host)
        return made

    def __repr__(self) -> str:
        inputs = ", ".join(str(port) for port in self.inputs if not port.has_default)
        outputs = ", ".join(map(str, self.outputs))
        return f"<Model {self._name} on {self.device}: ({inputs}) -> ({outputs})>"


def load(
    path: PathLike | ModelBytes,
    device: DeviceLike = None,
    *,
    threads: int | None = 0,
    fallback: Fallback | None = None,
    rewrites: bool = True,
    weights: Mapping[str, Operand] | None = None,
    data_folder: PathLike | None = None,
) -> Model:
    """Opens an ONNX file, or the bytes of one. The model needs neither afterwards.

    Without `threads` and `fallback`, those of set_threads and set_fallback hold. `weights` are
    copied, and take the place of the initializers or inputs of their names. External data is
    looked for in `data_folder`, or else beside the file.
    """
    file: bytes | None = None
    content: ModelBytes = b""
    if isinstance(path, (bytes, bytearray, memoryview)):
        name, content = "from bytes", path
    else:
        # Raises the OSError that fits.
        Path(path).open("rb").close()
        name, file = Path(path).name, os.fsencode(Path(path))
    count = thread_count(threads)
    folder = b"" if data_folder is None else os.fsencode(Path(data_folder))
    tensors = {key: asarray(value) for key, value in (weights or {}).items()}
    policy = fallback_number(fallback)
    return Model(name, _core.Model(file, content, folder, tensors, device, count, policy, rewrites))
