"""Adam and AdamW with `fused=True`, which keep their counts of steps on the device."""

import functools
import math

import torch
from torch import Tensor

from opdock_torch._lowerings.table import aten, lowers, require


def _bias_correction(beta: float, steps: Tensor) -> Tensor:
    """1 - beta ** steps, which would cancel for a beta near 1."""
    return -(steps * (math.log(beta) if beta > 0 else -math.inf)).expm1()


def adam(
    decouples_decay: bool,
    parameters: list[Tensor],
    grads: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    largest_squares: list[Tensor],
    counts: list[Tensor],
    *,
    lr: float,
    beta1: float,
    beta2: float,
    weight_decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> None:
    require(grad_scale is None and found_inf is None, "its gradients are scaled")
    require(all(each.itemsize > 2 for each in parameters), "its halves would round at each step")
    for i, parameter in enumerate(parameters):
        grad = -grads[i] if maximize else grads[i]
        if weight_decay and decouples_decay:
            parameter.mul_(1 - lr * weight_decay)
        elif weight_decay:
            grad = grad.add(parameter, alpha=weight_decay)
        means[i].lerp_(grad, 1 - beta1)
        square = squares[i].mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
        if amsgrad:
            square = largest_squares[i].clamp_min_(square)
        steps = counts[i].to(parameter.dtype)
        of_mean, of_square = _bias_correction(beta1, steps), _bias_correction(beta2, steps)
        divisor = torch.addcmul(eps * of_mean, square.sqrt(), of_mean / of_square.sqrt())
        parameter.addcdiv_(means[i], divisor, value=-lr)


lowers(aten._fused_adam_.default)(functools.partial(adam, False))
lowers(aten._fused_adamw_.default)(functools.partial(adam, True))
