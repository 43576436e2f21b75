"""Norms. PyTorch decomposes them too, but into more passes, and without opdock's kernels."""

import torch
from torch import Tensor

from opdock_torch._library import od
from opdock_torch._lowerings.table import aten, lowers, require, widened

Three = tuple[Tensor, Tensor, Tensor]


def _parameters_for(x: Tensor, shape: list[int], *parameters: Tensor | None) -> list[Tensor | None]:
    """Checks them, and widens them as `x` will be. Those of halves may be in f32."""
    require(x.is_floating_point() and 0 not in shape, "it has no floats")
    for each in parameters:
        if each is not None:
            require(list(each.shape) == shape, "a parameter has another shape")
            require(each.dtype == x.dtype or (x.itemsize, each.itemsize) == (2, 4), "mixed dtypes")
    return [None if each is None else widened(each) for each in parameters]


def _dtype_of_statistics(x: Tensor, *parameters: Tensor | None) -> torch.dtype:
    return next((each.dtype for each in parameters if each is not None), x.dtype)


def _all_but_channels(x: Tensor) -> list[int]:
    return [0, *range(2, x.dim())]


def _per_channel(vector: Tensor, x: Tensor) -> Tensor:
    return vector.view(-1, *[1] * (x.dim() - 2))


@lowers(aten.native_layer_norm.default, overrides=True)
def layer_norm(
    x: Tensor, shape: list[int], weight: Tensor | None, bias: Tensor | None, epsilon: float
) -> Three:
    require(bool(shape) and list(x.shape[-len(shape) :]) == shape, "the shapes do not fit")
    parameters = _parameters_for(x, shape, weight, bias)
    wide, axes = widened(x), list(range(-len(shape), 0))
    variance, mean = torch.var_mean(wide, axes, correction=0, keepdim=True)
    result = od.layer_norm(wide, *parameters, axes[0], epsilon)
    dtype = _dtype_of_statistics(x, weight, bias)
    return result.to(x.dtype), mean.to(dtype), (variance + epsilon).rsqrt().to(dtype)


@lowers(aten.native_layer_norm_backward.default)
def layer_norm_backward(
    grad: Tensor,
    x: Tensor,
    shape: list[int],
    mean: Tensor,
    inverse_deviation: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    wanted: list[bool],
) -> tuple[Tensor | None, ...]:
    lanes = (x.shape[: -len(shape)].numel(), x.shape[-len(shape) :].numel())
    grad, factor = widened(grad).reshape(lanes), widened(inverse_deviation).reshape(lanes[0], 1)
    # Centring twice takes out the rounding of the mean, which a small deviation would magnify.
    centred = widened(x).reshape(lanes) - mean.reshape(lanes[0], 1)
    normalized = centred.sub_(centred.mean(1, keepdim=True)).mul_(factor)
    of_x = of_weight = of_bias = None
    if wanted[0]:
        slopes = grad if weight is None else grad * weight.flatten()
        of_x = slopes - slopes.mean(1, keepdim=True)
        of_x.addcmul_(normalized, (slopes * normalized).mean(1, keepdim=True), value=-1)
        of_x = of_x.mul_(factor).reshape(x.shape).to(x.dtype)
    if wanted[1] and weight is not None:
        of_weight = (grad * normalized).sum(0).view(shape).to(weight.dtype)
    if wanted[2] and bias is not None:
        of_bias = grad.sum(0).view(shape).to(bias.dtype)
    return of_x, of_weight, of_bias


@lowers(aten.native_batch_norm.default, aten._native_batch_norm_legit.default)
def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    is_training: bool,
    momentum: float,
    epsilon: float,
) -> Three:
    require(x.numel() > 0, "the batch is empty")
    given = (weight, bias, running_mean, running_variance)
    scale, shift, mean, variance = _parameters_for(x, [x.size(1)], *given)
    wide, dtype = widened(x), _dtype_of_statistics(x, *given)
    if not is_training:
        result = od.batch_norm(wide, mean, variance, scale, shift, epsilon)
        return result.to(x.dtype), x.new_empty(0, dtype=dtype), x.new_empty(0, dtype=dtype)

    variance, mean = torch.var_mean(wide, _all_but_channels(x), correction=0)
    result = od.batch_norm(wide, mean, variance, scale, shift, epsilon)
    count = x.numel() // x.size(1)
    unbiased = variance * count / (count - 1)
    for running, latest in ((running_mean, mean), (running_variance, unbiased)):
        if running is not None:
            running.copy_(torch.lerp(widened(running), latest, momentum))
    return result.to(x.dtype), mean.to(dtype), (variance + epsilon).rsqrt().to(dtype)


@lowers(aten._native_batch_norm_legit.no_stats)
def batch_norm_without_statistics(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, *options: float
) -> Three:
    is_training, momentum, epsilon = options
    return batch_norm(x, weight, bias, None, None, bool(is_training), momentum, epsilon)


@lowers(aten.native_batch_norm_backward.default)
def batch_norm_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    running_mean: Tensor,
    running_variance: Tensor,
    batch_mean: Tensor,
    batch_inverse_deviation: Tensor,
    is_training: bool,
    epsilon: float,
    wanted: list[bool],
) -> tuple[Tensor | None, ...]:
    if is_training:
        mean, inverse_deviation = widened(batch_mean), widened(batch_inverse_deviation)
    else:
        mean, inverse_deviation = running_mean, (widened(running_variance) + epsilon).rsqrt()
    axes, grad = _all_but_channels(x), widened(grad)
    centred = widened(x) - _per_channel(mean, x)
    of_bias = grad.sum(axes)
    of_weight = (grad * centred).sum(axes) * inverse_deviation
    factor = _per_channel(inverse_deviation if weight is None else inverse_deviation * weight, x)
    if is_training:
        # The batch's mean and variance depend on x too.
        count = x.numel() // x.size(1)
        slope = _per_channel(of_weight * inverse_deviation / -count, x)
        of_x = torch.addcmul(grad, centred, slope).sub_(_per_channel(of_bias / count, x))
        of_x *= factor
    else:
        of_x = grad * factor
    dtype = _dtype_of_statistics(x, weight)
    results = (of_x.to(x.dtype), of_weight.to(dtype), of_bias.to(dtype))
    return tuple(
        each if is_wanted else None for each, is_wanted in zip(results, wanted, strict=True)
    )
