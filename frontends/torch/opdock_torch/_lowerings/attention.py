"""The fused attention of graphs that were traced with CPU tensors."""

import math

import torch
from torch import Tensor

from opdock_torch._library import od
from opdock_torch._lowerings.table import aten, lowers, require, widened


def _for_each_head(x: Tensor, query: Tensor) -> Tensor:
    """Keys or values, of which each group serves several heads."""
    return widened(x)[:, :, None].expand(-1, -1, query.size(1) // x.size(1), -1, -1).flatten(1, 2)


def _scores(
    query: Tensor, key: Tensor, is_causal: bool, bias: Tensor | None, scale: float
) -> Tensor:
    scores = widened(query) @ _for_each_head(key, query).mT * scale
    if is_causal:
        is_later = torch.ones(scores.shape[-2:], dtype=torch.bool, device=key.device).triu(1)
        scores = scores.masked_fill(is_later, -math.inf)
    return scores if bias is None else scores + bias


def _scale_for(query: Tensor, scale: float | None) -> float:
    return 1 / math.sqrt(query.size(-1)) if scale is None else scale


@lowers(aten._scaled_dot_product_flash_attention_for_cpu.default)
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, Tensor]:
    scale = _scale_for(query, scale)
    require(dropout == 0 and scale != 0, "it has dropout, or a scale of 0")
    result = od.attention(query, key, value, None, attn_mask, scale, None, is_causal)
    # Only the backward pass reads this, so a plan for inference leaves it out.
    normalizer = od.log_sum_exp(_scores(query, key, is_causal, attn_mask, scale), [-1])
    return result.to(query.dtype), normalizer.masked_fill(normalizer == -math.inf, 0)


@lowers(aten._scaled_dot_product_flash_attention_for_cpu_backward.default)
def attention_backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    result: Tensor,
    normalizer: Tensor,
    dropout: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    def for_each_group(x: Tensor) -> Tensor:
        return x.unflatten(1, (key.size(1), -1)).sum(2).to(key.dtype)

    scale, grad = _scale_for(query, scale), widened(grad)
    weights = (_scores(query, key, is_causal, attn_mask, scale) - normalizer[..., None]).exp()
    of_weights = grad @ _for_each_head(value, query).mT
    of_scores = weights * (of_weights - (grad * result).sum(-1, keepdim=True)) * scale
    of_query = (of_scores @ _for_each_head(key, query)).to(query.dtype)
    return (
        of_query,
        for_each_group(of_scores.mT @ widened(query)),
        for_each_group(weights.mT @ grad),
    )
