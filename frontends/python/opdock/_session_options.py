"""ONNX Runtime's options for a session and for a run, and what opdock makes of them."""

import contextlib
import enum
import gc
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from opdock._core import Cancellation
from opdock._settings import warn_caller
from opdock._typing import Fallback, Operand

# ONNX Runtime logs warnings at this level, and more below it.
_WARNING_LEVEL = 2

_FALLBACK_KEY = "session.disable_cpu_ep_fallback"
_FOLDER_KEY = "session.model_external_initializers_file_folder_path"
# ONNX Runtime's own SessionOptions cannot list its entries, so it is asked for each of these.
_USUAL_KEYS = (
    _FALLBACK_KEY,
    _FOLDER_KEY,
    "ep.context_enable",
    "optimization.disable_specified_optimizers",
    "optimization.enable_gelu_approximation",
    "session.disable_prepacking",
    "session.disable_quant_qdq",
    "session.dynamic_block_base",
    "session.force_spinning_stop",
    "session.inter_op.allow_spinning",
    "session.intra_op.allow_spinning",
    "session.intra_op_thread_affinities",
    "session.load_model_format",
    "session.set_denormal_as_zero",
    "session.strict_shape_type_inference",
    "session.use_env_allocators",
    "session.x64quantprecision",
)
# opdock has nothing that answers to these, so it names any that is not at its default.
_WITHOUT_EFFECT = (
    "enable_cpu_mem_arena",
    "enable_mem_pattern",
    "enable_mem_reuse",
    "enable_profiling",
    "execution_mode",
    "execution_order",
    "optimized_model_filepath",
    "use_deterministic_compute",
    "use_per_session_threads",
)


class OptionWarning(UserWarning):
    """An option of ONNX Runtime's has no effect in opdock."""


def warn_of(options: Sequence[str]) -> None:
    if options:
        warn_caller([f"opdock cannot honour {'; '.join(options)}"], OptionWarning)


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


# With slots, a misspelt option is an error, as in ONNX Runtime.
@dataclass(slots=True, eq=False)
class SessionOptions:
    """ONNX Runtime's class of this name. A session names each option that it cannot honour."""

    intra_op_num_threads: int = 0
    # Only ORT_PARALLEL uses these threads.
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _weights: dict[str, Operand] = field(default_factory=dict, init=False, repr=False)
    _calls_without_effect: list[str] = field(default_factory=list, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str, /) -> str:
        if key not in self._entries:
            raise RuntimeError(f"the options have no entry {key!r}")
        return self._entries[key]

    def add_initializer(self, name: str, value: Any, /) -> None:
        """Supplies a weight: an OrtValue, an array or a tensor."""
        self._weights[name] = unwrap(value)

    def add_external_initializers(self, names: Sequence[str], values: Sequence[Any], /) -> None:
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def add_free_dimension_override_by_name(self, name: str, extent: int, /) -> None:
        self._calls_without_effect.append(f"the override {name}={extent} of a free dimension")

    def add_free_dimension_override_by_denotation(self, denotation: str, extent: int, /) -> None:
        self.add_free_dimension_override_by_name(denotation, extent)

    def register_custom_ops_library(self, path: str, /) -> None:
        self._calls_without_effect.append(
            f"the library {path!r}, since custom operators come from plugins"
        )

    def has_providers(self) -> bool:
        """Only the session's own argument chooses providers here."""
        return False


class RunOptions:
    """ONNX Runtime's class of this name. Setting `terminate` stops the runs that use it."""

    __slots__ = (
        "_cancellation",
        "_entries",
        "_terminate",
        "log_severity_level",
        "log_verbosity_level",
        "logid",
        "only_execute_path_to_fetches",
    )

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._entries: dict[str, str] = {}
        self._terminate = False
        self._cancellation = Cancellation()

    @property
    def terminate(self) -> bool:
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        if value:
            self._cancellation.request()
        elif self._terminate:
            # A cancellation cannot be reset.
            self._cancellation = Cancellation()
        self._terminate = value

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str, /) -> str:
        if key not in self._entries:
            raise RuntimeError(f"the options have no entry {key!r}")
        return self._entries[key]


def unwrap(value: Any) -> Any:
    """The array in an OrtValue, be that opdock's or ONNX Runtime's. Anything else stays."""
    return value.numpy() if type(value).__name__ == "OrtValue" else value


@dataclass
class LoadSettings:
    """The arguments of `load` that the options stand for, and the options that are left over."""

    threads: int
    rewrites: bool
    fallback: Fallback | None
    data_folder: str | None
    weights: dict[str, Operand]
    unhonoured: list[str]


def _entries_of(options: Any) -> dict[str, str]:
    if isinstance(options, SessionOptions):
        return dict(options._entries)
    entries = {}
    for key in _USUAL_KEYS:
        with contextlib.suppress(RuntimeError):
            entries[key] = options.get_session_config_entry(key)
    return entries


def _unhonoured_logging(level: int) -> list[str]:
    """opdock logs nothing but warnings, which are Python's."""
    return [f"log_severity_level={level}"] if 0 <= level < _WARNING_LEVEL else []


def _peer_has_values() -> bool:
    """Whether an OrtValue of ONNX Runtime's exists, as one must while options hold a weight."""
    kinds = set(map(type, gc.get_objects()))
    return any(k.__name__ == "OrtValue" and k.__module__.startswith("onnxruntime.") for k in kinds)


def _refuse_hidden_weights() -> None:
    """ONNX Runtime's options hide their weights, and results without those would be wrong."""
    if not _peer_has_values():
        return
    gc.collect()
    if _peer_has_values():
        raise TypeError(
            "onnxruntime.SessionOptions hide the weights that were added to them, and an "
            "onnxruntime.OrtValue exists that may be one; use opdock.SessionOptions"
        )


def read_session_options(options: Any) -> LoadSettings:
    """Takes opdock's SessionOptions, or ONNX Runtime's."""
    if not hasattr(options, "intra_op_num_threads"):
        raise TypeError(f"sess_options must be SessionOptions, not {type(options).__name__}")
    unhonoured = _unhonoured_logging(options.log_severity_level)
    defaults = SessionOptions()
    for name in _WITHOUT_EFFECT:
        default = getattr(defaults, name)
        value = getattr(options, name, default)
        # ONNX Runtime's enumerations equal only their own kind.
        if getattr(value, "value", value) != default:
            unhonoured.append(f"{name}={getattr(value, 'name', value)}")

    entries = _entries_of(options)
    forbids_fallback = entries.pop(_FALLBACK_KEY, "0") == "1"
    data_folder = entries.pop(_FOLDER_KEY, None)
    if entries.get("session.load_model_format") == "ONNX":
        del entries["session.load_model_format"]
    unhonoured += [f"{key}={value}" for key, value in entries.items()]

    weights = {}
    if isinstance(options, SessionOptions):
        weights = dict(options._weights)
        unhonoured += options._calls_without_effect
    else:
        _refuse_hidden_weights()
        if getattr(options, "has_providers", bool)():
            unhonoured.append("the providers in the options; pass them as `providers`")
    return LoadSettings(
        # ONNX Runtime takes a negative count for its default too.
        threads=max(options.intra_op_num_threads, 0),
        rewrites=int(options.graph_optimization_level) != GraphOptimizationLevel.ORT_DISABLE_ALL,
        fallback="error" if forbids_fallback else None,
        data_folder=data_folder,
        weights=weights,
        unhonoured=unhonoured,
    )


def read_run_options(options: Any) -> Cancellation | None:
    """Takes opdock's RunOptions, or ONNX Runtime's. Gives what stops the run, if anything can."""
    if not hasattr(options, "terminate"):
        raise TypeError(f"run_options must be RunOptions, not {type(options).__name__}")
    if options.terminate:
        raise InterruptedError("the run was cancelled, since its options have terminate=True")
    is_ours = isinstance(options, RunOptions)
    entries = [f"{key}={value}" for key, value in options._entries.items()] if is_ours else []
    warn_of(_unhonoured_logging(options.log_severity_level) + entries)
    return options._cancellation if is_ours else None


def set_default_logger_severity(level: int, /) -> None:
    """opdock logs nothing but warnings, which Python's module `warnings` filters."""
    warn_of(_unhonoured_logging(level))


def set_default_logger_verbosity(level: int, /) -> None:
    warn_of([f"log_verbosity_level={level}"] if level > 0 else [])


def disable_telemetry_events() -> None:
    """opdock has no telemetry, so this always holds."""
