"""Convolutions and their gradients."""

from typing import NamedTuple

import torch
from torch import Tensor

from opdock_torch._library import od
from opdock_torch._lowerings.table import aten, lowers, per_axis, require


class _Geometry(NamedTuple):
    strides: list[int]
    pads: list[int]
    dilations: list[int]
    groups: int

    @staticmethod
    def of(weight: Tensor, *lists: list[int], groups: int) -> "_Geometry":
        strides, pads, dilations = (per_axis(each, weight.dim() - 2) for each in lists)
        return _Geometry(strides, pads, dilations, groups)

    def attributes(self) -> tuple[list[int], list[int], list[int], int]:
        """As opdock's operators take them, with the padding before and after each axis."""
        return self.strides, self.pads * 2, self.dilations, self.groups

    def spans(self, outputs: torch.Size, taps: torch.Size) -> list[int]:
        """How far the windows reach along each axis of the padded input."""
        axes = zip(outputs[2:], taps[2:], self.strides, self.dilations, strict=True)
        return [(count - 1) * stride + (size - 1) * gap + 1 for count, size, stride, gap in axes]


@lowers(aten.convolution.default, aten.convolution_overrideable.default, overrides=True)
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    is_transposed: bool,
    output_pads: list[int],
    groups: int,
) -> Tensor:
    require(x.dtype == weight.dtype == (x if bias is None else bias).dtype, "the dtypes differ")
    require(x.is_floating_point(), "opdock convolves only floats")
    geometry = _Geometry.of(weight, strides, pads, dilations, groups=groups)
    if not is_transposed:
        return od.conv(x, weight, bias, *geometry.attributes())
    output_pads = per_axis(output_pads, weight.dim() - 2)
    limits = map(max, geometry.strides, geometry.dilations)
    require(all(map(int.__lt__, output_pads, limits)), "the output padding is too large")
    return od.conv_transpose(x, weight, bias, *geometry.attributes(), output_pads)


def _input_gradient(grad: Tensor, x: Tensor, weight: Tensor, geometry: _Geometry) -> Tensor:
    spans = geometry.spans(grad.shape, weight.shape)
    axes = zip(x.shape[2:], geometry.pads, spans, strict=True)
    unread = [size + 2 * pad - span for size, pad, span in axes]
    return od.conv_transpose(grad, weight, None, *geometry.attributes(), unread)


def _with_all_windows(x: Tensor, output_pads: list[int], strides: list[int]) -> Tensor:
    """The input of a transposed convolution, with zeros for the windows in its output padding."""
    added = list(map(int.__floordiv__, per_axis(output_pads, len(strides)), strides))
    return od.pad(x, [0] * (x.dim() + 2) + added) if any(added) else x


@lowers(aten.convolution_backward.default, overrides=True)
def convolution_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    bias_shape: list[int] | None,
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    is_transposed: bool,
    output_pads: list[int],
    groups: int,
    wanted: list[bool],
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    geometry = _Geometry.of(weight, strides, pads, dilations, groups=groups)
    of_x = of_weight = None
    if wanted[0] and is_transposed:
        of_x = od.conv(grad, weight, None, *geometry.attributes())[tuple(map(slice, x.shape))]
    elif wanted[0]:
        of_x = _input_gradient(grad, x, weight, geometry)
    if wanted[1]:
        image, output = x, grad
        if is_transposed:
            image, output = grad, _with_all_windows(x, output_pads, geometry.strides)
        of_weight = od.conv_weight_gradient(image, output, weight.shape[2:], *geometry.attributes())
    return of_x, of_weight, grad.sum([0, *range(2, grad.dim())]) if wanted[2] else None
