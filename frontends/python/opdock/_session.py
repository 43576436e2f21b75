"""ONNX Runtime's InferenceSession, so that `import opdock as onnxruntime` moves an application."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opdock._conversion import DLPACK_HOST
from opdock._core import Device, DType
from opdock._dtypes import NUMPY_NAMES, as_dtype
from opdock._model import ModelBytes, Port, load
from opdock._providers import CPU_PROVIDER, ProviderOptions, Providers, choose_device, provider_of
from opdock._session_options import (
    SessionOptions,
    read_run_options,
    read_session_options,
    unwrap,
    warn_of,
)
from opdock._settings import cancellable
from opdock._tensor import Tensor
from opdock._typing import PathLike

_ONNX_NAMES = NUMPY_NAMES | {DType.f32: "float", DType.f64: "double"}
# What ONNX Runtime reports for a model that gives no version.
_NO_VERSION = 2**63 - 1
# In earlier files every initializer had to be listed as an input, so that marks none as a default.
_FIRST_IR_WITH_DEFAULTS = 4


def _type_text(dtype: DType | None) -> str:
    return f"tensor({'undefined' if dtype is None else _ONNX_NAMES[dtype]})"


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. A free extent is its name, or None; an unknown shape is empty."""

    name: str
    type: str
    shape: list[int | str | None]


def _port_type_text(port: Port) -> str:
    element = "string" if port.has_strings else port.narrow_type
    text = f"tensor({element})" if element else _type_text(port.dtype)
    if port.kind in ("map", "map_rows"):
        text = f"map({'string' if port.has_string_keys else 'int64'},{text})"
    if port.kind in ("sequence", "map_rows"):
        text = f"seq({text})"
    return f"optional({text})" if port.is_optional else text


def _node_arg(port: Port) -> NodeArg:
    axes = zip(port.shape or (), port.dimension_names or (), strict=True)
    shape = [name if extent is None else extent for extent, name in axes]
    return NodeArg(port.name, _port_type_text(port), shape if port.kind == "tensor" else [])


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class OrtValue:
    """An array in host memory, for an input or for `SessionOptions.add_initializer`."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        if device_type != "cpu":
            raise NotImplementedError(
                f"an OrtValue cannot be on {device_type}:{device_id}; "
                "pass opdock.tensor(array, device=...) in its place"
            )
        return cls(numpy_obj)

    def numpy(self) -> NDArray[Any]:
        return self._array

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return _type_text(as_dtype(self._array.dtype))


def _as_result(tensor: Tensor) -> NDArray[Any]:
    """Callers write to results, and pass them to code that takes only C order."""
    if tensor.device.dlpack != DLPACK_HOST:
        tensor = tensor.to(tensor.device.host)
    array = tensor.numpy()
    return (
        array if array.flags.c_contiguous and array.flags.writeable else np.array(array, order="C")
    )


class InferenceSession:
    """Runs a model as ONNX Runtime's class of this name does. See docs/from-onnxruntime.md.

    `providers` chooses the device. Each option that has no effect is named in an OptionWarning.
    `model` is the Model behind the session.
    """

    def __init__(
        self,
        path_or_bytes: PathLike | ModelBytes,
        sess_options: Any = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        **kwargs: Any,
    ) -> None:
        self._options = SessionOptions() if sess_options is None else sess_options
        self._settings = read_session_options(self._options)
        device, unhonoured = choose_device(providers, provider_options)
        others = [f"{name}={value!r}" for name, value in kwargs.items()]
        warn_of(unhonoured + self._settings.unhonoured + others)
        # Bytes are not kept, since the weights would then be held twice.
        is_path = isinstance(path_or_bytes, (str, os.PathLike))
        self._path = path_or_bytes if is_path else None
        self._load(path_or_bytes, device)

    def _load(self, source: PathLike | ModelBytes, device: Device) -> None:
        settings = self._settings
        self.model = load(
            source,
            device,
            threads=settings.threads,
            fallback=settings.fallback,
            rewrites=settings.rewrites,
            weights=settings.weights,
            data_folder=None if self._path else settings.data_folder,
        )
        if self.model.metadata.has_external_data and not isinstance(self._options, SessionOptions):
            raise TypeError(
                "this model has external data, and onnxruntime.SessionOptions hide whether "
                "they replace it; use opdock.SessionOptions"
            )

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """The named outputs, or else all. Work that they do not need is not done."""
        model = self.model._selected(output_names or None)
        cancellation = None if run_options is None else read_run_options(run_options)
        if cancellation is None:
            return model._opened.run_values(dict(input_feed), self._convert, _as_result)
        with cancellable(cancellation):
            return model._opened.run_values(dict(input_feed), self._convert, _as_result)

    def _convert(self, name: str, value: Any) -> Any:
        return self.model._convert(name, unwrap(value))

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self.model.inputs if not port.has_default]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self.model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        if self.model.metadata.ir_version < _FIRST_IR_WITH_DEFAULTS:
            return []
        return [_node_arg(port) for port in self.model.inputs if port.has_default]

    def get_modelmeta(self) -> ModelMetadata:
        metadata = self.model.metadata
        return ModelMetadata(
            producer_name=metadata.producer_name,
            graph_name=metadata.graph_name,
            domain=metadata.domain,
            description=metadata.description,
            graph_description=metadata.graph_description,
            version=_NO_VERSION if metadata.version is None else metadata.version,
            custom_metadata_map=dict(metadata.custom),
        )

    def get_session_options(self) -> Any:
        return self._options

    def get_providers(self) -> list[str]:
        """That of the device, and the processor's, which stands for the host fallback."""
        return list(dict.fromkeys([provider_of(self.model.device), CPU_PROVIDER]))

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        options: dict[str, dict[str, str]] = {name: {} for name in self.get_providers()}
        if index := self.model.device.members[0].name.partition(":")[2]:
            options[provider_of(self.model.device)]["device_id"] = index
        return options

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        """Opens the model's file again, if that changes the device."""
        device, unhonoured = choose_device(providers, provider_options)
        warn_of(unhonoured)
        if device == self.model.device:
            return
        if self._path is None:
            raise NotImplementedError(
                "a session does not keep the bytes of its model; make a new one for these providers"
            )
        self._load(self._path, device)
