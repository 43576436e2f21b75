"""Makes every opdock plugin a PyTorch device.

device = opdock_torch.device("npu,cpu")
model.to(device)
"""

import atexit

import torch

from opdock_torch import _autocast, _device_module, _distributed, _dlpack, _library, _tiers
from opdock_torch._fallback import Fallback as Fallback
from opdock_torch._fallback import FallbackError as FallbackError
from opdock_torch._fallback import FallbackWarning as FallbackWarning
from opdock_torch._fallback import Report as Report
from opdock_torch._fallback import explain as explain
from opdock_torch._fallback import set_fallback as set_fallback


def device(choice: str = "") -> torch.device:
    """Opens a choice such as "npu:1", "cuda,cpu" or "auto"; by default, that of OPDOCK_DEVICE.

    Devices get their indices in the order in which they are first opened.
    """
    return torch.device("opdock", _library.native.open_device(choice))


torch.utils.rename_privateuse1_backend("opdock")
torch._register_device_module("opdock", _device_module)
torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
_tiers.register()
_autocast.register()
_distributed.register()
_dlpack.register()
atexit.register(_library.native.drain_autograd_threads)
