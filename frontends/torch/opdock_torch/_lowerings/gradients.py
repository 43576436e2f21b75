"""Backward passes of activations and losses, in fewer passes than PyTorch's decompositions take.

They override PyTorch's checks, which would cost a copy: their arguments come from autograd.
"""

import torch
from torch import Tensor

from opdock_torch._library import od
from opdock_torch._lowerings.table import aten, lowers, require, widened

_MEAN = 1


def _check_alike(grad: Tensor, y: Tensor) -> None:
    require(grad.shape == y.shape and grad.dtype == y.dtype, "the gradient is unlike the result")
    require(y.is_floating_point(), "it has no floats")


@lowers(aten.tanh_backward.default, overrides=True)
def tanh_backward(grad: Tensor, y: Tensor) -> Tensor:
    _check_alike(grad, y)
    return (1 - widened(y).square()).mul_(grad).to(y.dtype)


@lowers(aten.hardshrink_backward.default)
def hardshrink_backward(grad: Tensor, x: Tensor, limit: float) -> Tensor:
    return grad.masked_fill(x.abs() <= limit, 0)


@lowers(aten._softmax_backward_data.default, overrides=True)
def softmax_backward(grad: Tensor, y: Tensor, axis: int, dtype: torch.dtype) -> Tensor:
    _check_alike(grad, y)
    grad, y = widened(grad), widened(y)
    return (grad - (grad * y).sum(axis, keepdim=True)).mul_(y).to(dtype)


@lowers(aten._log_softmax_backward_data.default, overrides=True)
def log_softmax_backward(grad: Tensor, y: Tensor, axis: int, dtype: torch.dtype) -> Tensor:
    _check_alike(grad, y)
    grad = widened(grad)
    return widened(y).exp().mul_(-grad.sum(axis, keepdim=True)).add_(grad).to(dtype)


@lowers(aten.nll_loss_backward.default, aten.nll_loss2d_backward.default, overrides=True)
def nll_loss_backward(
    grad: Tensor,
    x: Tensor,
    targets: Tensor,
    weights: Tensor | None,
    reduction: int,
    ignored: int,
    total_weight: Tensor,
) -> Tensor:
    axis = min(1, x.dim() - 1)
    targets = targets.long().reshape(x.shape[:axis] + x.shape[axis + 1 :])
    is_ignored = targets == ignored
    classes = targets.masked_fill(is_ignored, 0)
    slopes = -grad / total_weight if reduction == _MEAN else -grad
    slopes = slopes if weights is None else slopes * weights[classes]
    slopes = torch.where(is_ignored, 0, slopes).reshape(classes.shape).to(x.dtype)
    zeros = x.new_zeros(()).expand(x.shape)
    return od.scatter(zeros, classes.unsqueeze(axis), slopes.unsqueeze(axis), axis)
