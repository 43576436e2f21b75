"""ONNX Runtime's execution providers, read as a choice of device."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from opdock._core import Device
from opdock._plugins import devices

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[Any, Any]]]
ProviderOptions: TypeAlias = Sequence[Mapping[Any, Any]]

_SUFFIX = "ExecutionProvider"
CPU_PROVIDER = "CPU" + _SUFFIX
# Any other plugin goes by its own name: "NpuExecutionProvider" is `npu`.
_PROVIDER_OF_PLUGIN = {"cuda": "CUDA", "hip": "ROCM", "cpu": "CPU"}
_PLUGIN_OF_PROVIDER = {"tensorrt": "cuda", "rocm": "hip", "migraphx": "hip"}


def _plugin_of(device: Device) -> str:
    return device.members[0].name.partition(":")[0]


def provider_of(device: Device) -> str:
    plugin = _plugin_of(device)
    return _PROVIDER_OF_PLUGIN.get(plugin, plugin.capitalize()) + _SUFFIX


def get_available_providers() -> list[str]:
    """That of the default device, and then those of the GPUs and the processor that are present."""
    present = [device for device in devices() if _plugin_of(device) in _PROVIDER_OF_PLUGIN]
    present.sort(key=lambda device: _plugin_of(device) == "cpu")
    return list(dict.fromkeys(map(provider_of, [Device(), *present])))


def get_device() -> str:
    """'GPU' if `cuda` or `hip` has a device, and else 'CPU'."""
    return "GPU" if any(_plugin_of(device) in ("cuda", "hip") for device in devices()) else "CPU"


def _with_options(
    providers: Providers, options: ProviderOptions | None
) -> list[tuple[str, dict[Any, Any]]]:
    if isinstance(providers, str):
        raise ValueError(f"providers is a list, such as [{providers!r}]")
    if options is not None and len(options) != len(providers):
        raise ValueError("provider_options must have one dict for each of the providers")
    pairs = []
    for index, entry in enumerate(providers):
        if isinstance(entry, str):
            pairs.append((entry, dict(options[index]) if options is not None else {}))
        elif options is None and isinstance(entry, tuple) and len(entry) == 2:
            pairs.append((entry[0], dict(entry[1])))
        else:
            raise ValueError(
                f"a provider is a name or, without provider_options, a (name, dict), not {entry!r}"
            )
    return pairs


def choose_device(
    providers: Providers | None, options: ProviderOptions | None
) -> tuple[Device, list[str]]:
    """The device of the first provider that has one, and what could not be honoured on the way."""
    if not providers:
        return Device(), []
    unhonoured = []
    for name, settings in _with_options(providers, options):
        choice = name
        if name.endswith(_SUFFIX):
            stem = name.removesuffix(_SUFFIX).lower()
            choice = _PLUGIN_OF_PROVIDER.get(stem, stem)
        if "device_id" in settings and choice != "cpu":
            choice += f":{settings.pop('device_id')}"
        try:
            device = Device(choice)
        except LookupError:
            unhonoured.append(f"{name}, since there is no device {choice!r}")
            continue
        return device, unhonoured + [f"{key}={value} of {name}" for key, value in settings.items()]
    # As in ONNX Runtime, the processor is the last resort, whether it is listed or not.
    return Device("cpu"), unhonoured
