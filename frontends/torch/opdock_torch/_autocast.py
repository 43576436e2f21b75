"""`torch.autocast("opdock")`: products and convolutions in halves, and what overflows in f32."""

from collections.abc import Callable
from typing import Any

import torch

from opdock_torch._forms import Op
from opdock_torch._library import hidden_from_dynamo

_IN_HALVES = """addbmm addmm addmv addr baddbmm bmm conv1d conv2d conv3d conv_transpose1d
    conv_transpose2d conv_transpose3d convolution einsum gru_cell linalg_multi_dot linalg_vecdot
    linear lstm_cell matmul mm mv prelu rnn_relu_cell rnn_tanh_cell _thnn_fused_gru_cell
    _thnn_fused_lstm_cell scaled_dot_product_attention"""
_IN_FLOATS = """acos asin binary_cross_entropy binary_cross_entropy_with_logits cdist cosh
    cosine_embedding_loss cosine_similarity cumprod cumsum dist erfinv exp expm1 group_norm
    hinge_embedding_loss huber_loss kl_div l1_loss layer_norm linalg_matrix_norm linalg_vector_norm
    log log10 log1p log2 log_softmax logsumexp margin_ranking_loss mse_loss multi_margin_loss
    multilabel_margin_loss nll_loss nll_loss2d norm pdist poisson_nll_loss pow prod reciprocal
    renorm rsqrt sinh smooth_l1_loss soft_margin_loss softmax softplus sum tan
    triplet_margin_loss"""
# These refuse a mixture of dtypes.
_IN_THE_WIDEST = "bilinear cross dot grid_sampler index_put scatter_add tensordot vdot"

_KEY = torch._C.DispatchKey.AutocastPrivateUse1
_kernels = torch.library.Library("aten", "IMPL")


def _is_eligible(value: Any) -> bool:
    return (
        isinstance(value, torch.Tensor)
        and value.dtype in (torch.float16, torch.bfloat16, torch.float32)
        and value.device.type == "opdock"
    )


def _cast(value: Any, dtype: torch.dtype) -> Any:
    if isinstance(value, list | tuple):
        return [_cast(each, dtype) for each in value]
    return value.to(dtype) if _is_eligible(value) else value


def _widest(args: tuple[Any, ...]) -> torch.dtype:
    half = torch.get_autocast_dtype("opdock")
    return torch.float32 if any(_is_eligible(a) and a.dtype != half for a in args) else half


def _kernel_for(op: Op, choose: Callable[[tuple[Any, ...]], torch.dtype]) -> Callable[..., Any]:
    keys = torch._C.DispatchKeySet(_KEY)

    @hidden_from_dynamo
    def kernel(*args: Any, **kwargs: Any) -> Any:
        dtype = choose(args)
        with torch._C._ExcludeDispatchKeyGuard(keys):
            return op(*_cast(args, dtype), **kwargs)

    return kernel


def register() -> None:
    rules: list[tuple[str, Callable[[tuple[Any, ...]], torch.dtype]]] = [
        (_IN_HALVES, lambda _: torch.get_autocast_dtype("opdock")),
        (_IN_FLOATS, lambda _: torch.float32),
        (_IN_THE_WIDEST, _widest),
    ]
    for names, choose in rules:
        for packet in (getattr(torch.ops.aten, name) for name in names.split()):
            for op in (getattr(packet, overload) for overload in packet):
                if not op._schema.is_mutable and torch._C._dispatch_has_kernel(op.name()):
                    _kernels.impl(op, _kernel_for(op, choose), _KEY.name)
