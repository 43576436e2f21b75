"""Products that are one `addmm`."""

import torch
from torch import Tensor

from opdock_torch._lowerings.table import aten, lowers, require


@lowers(aten.addmv.default)
def addmv(x: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return torch.addmm(x.unsqueeze(-1), a, b[:, None], beta=beta, alpha=alpha)[:, 0]


@lowers(aten.addbmm.default)
def addbmm(x: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    require(a.dim() == b.dim() == 3 and len(a) == len(b), "the factors do not fit")
    return torch.addmm(x, a.transpose(0, 1).flatten(1), b.flatten(0, 1), beta=beta, alpha=alpha)
