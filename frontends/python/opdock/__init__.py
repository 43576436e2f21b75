"""Tensor operators and ONNX models, on devices that are found at run time.

x = opdock.tensor([[1.0, 2.0], [3.0, 4.0]], device="cuda,cpu")
y = opdock.softmax(x @ x.T + 1, axis=-1)
outputs = opdock.load("model.onnx", device="auto").run({"input_ids": ids})
"""

# The operators hide built-in names such as `sum` and `slice`, so this module only gathers.
from opdock import _core, _dtypes, _operands, _plugins, _settings
from opdock import ops as ops
from opdock._core import Cancellation as Cancellation
from opdock._core import Device as Device
from opdock._core import DType as DType
from opdock._core import Stream as Stream
from opdock._core import set_threads as set_threads
from opdock._core import threads as threads
from opdock._creation import asarray as asarray
from opdock._creation import empty as empty
from opdock._creation import from_dlpack as from_dlpack
from opdock._creation import full as full
from opdock._creation import ones as ones
from opdock._creation import tensor as tensor
from opdock._creation import zeros as zeros
from opdock._functions import explain as explain
from opdock._functions import operator as operator
from opdock._functions import operators as operators
from opdock._model import Decoder as Decoder
from opdock._model import Metadata as Metadata
from opdock._model import Model as Model
from opdock._model import Outputs as Outputs
from opdock._model import Port as Port
from opdock._model import load as load
from opdock._operators import *  # noqa: F403
from opdock._plugins import add_plugin_file as add_plugin_file
from opdock._plugins import add_plugin_folder as add_plugin_folder
from opdock._plugins import devices as devices
from opdock._providers import get_available_providers as get_available_providers
from opdock._providers import get_device as get_device
from opdock._session import InferenceSession as InferenceSession
from opdock._session import ModelMetadata as ModelMetadata
from opdock._session import NodeArg as NodeArg
from opdock._session import OrtValue as OrtValue
from opdock._session_options import ExecutionMode as ExecutionMode
from opdock._session_options import ExecutionOrder as ExecutionOrder
from opdock._session_options import GraphOptimizationLevel as GraphOptimizationLevel
from opdock._session_options import OptionWarning as OptionWarning
from opdock._session_options import RunOptions as RunOptions
from opdock._session_options import SessionOptions as SessionOptions
from opdock._session_options import disable_telemetry_events as disable_telemetry_events
from opdock._session_options import set_default_logger_severity as set_default_logger_severity
from opdock._session_options import set_default_logger_verbosity as set_default_logger_verbosity
from opdock._settings import cancellable as cancellable
from opdock._settings import set_cache_folder as set_cache_folder
from opdock._settings import set_fallback as set_fallback
from opdock._settings import settings as settings
from opdock._settings import trace as trace
from opdock._settings import use_stream as use_stream
from opdock._tensor import Tensor as Tensor

__version__ = _core.version()

bool = DType.bool
i8, i16, i32, i64 = DType.i8, DType.i16, DType.i32, DType.i64
u8, u16, u32, u64 = DType.u8, DType.u16, DType.u32, DType.u64
f16, bf16, f32, f64 = DType.f16, DType.bf16, DType.f32, DType.f64

_core.connect(Tensor, _operands.convert_arguments, _dtypes.as_dtype, _settings.warn_caller)
_plugins.add_installed_plugins()
