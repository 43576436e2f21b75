"""One rank of test_torch_distributed.py. It takes its device's name, and torchrun's variables."""

import copy
import os
import signal
import sys

import opdock_torch
import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.testing import assert_close


def trained(network, x):
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9)
    for _ in range(3):
        optimizer.zero_grad()
        network(x).square().mean().backward()
        optimizer.step()
    return [(p.full_tensor() if isinstance(p, DTensor) else p).cpu() for p in network.parameters()]


def check_collectives(device, rank):
    mine = torch.full((2,), rank + 1.0, device=device)
    parts = [torch.empty_like(mine) for _ in range(2)]
    dist.all_gather(parts, mine)
    assert torch.cat(parts).tolist() == [1, 1, 2, 2]
    # Both ranks receive first, which only works if neither call blocks.
    for work in [dist.irecv(parts[0], 1 - rank), dist.isend(mine * 10, 1 - rank)]:
        work.wait()
        assert work.is_completed()
        assert work.wait()
    assert parts[0].tolist() == [20 - 10 * rank] * 2
    sending = dist.isend(mine * 100, 1 - rank)
    assert dist.recv(parts[0]) == 1 - rank
    sending.wait()
    assert parts[0].tolist() == [200 - 100 * rank] * 2
    calls = [dist.P2POp(dist.irecv, parts[0], 1 - rank), dist.P2POp(dist.isend, mine, 1 - rank)]
    for work in dist.batch_isend_irecv(calls):
        work.wait()
    assert parts[0].tolist() == [2 - rank] * 2
    dist.all_reduce(mine, dist.ReduceOp.MAX)
    assert mine.tolist() == [2, 2]
    dist.barrier()


def main():
    rank = int(os.environ["RANK"])
    device = opdock_torch.device(sys.argv[1 + rank])
    opdock_torch.set_fallback("error")
    dist.init_process_group("gloo")
    check_collectives(device, rank)

    torch.manual_seed(0)
    network, x = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 2)), torch.randn(8, 4)
    expected = trained(copy.deepcopy(network), x)
    whole, half = x.to(device), x.chunk(2)[rank].to(device)

    def fresh():
        return copy.deepcopy(network).to(device)

    replicated = nn.parallel.DistributedDataParallel(fresh())
    assert_close(trained(replicated, half), expected)
    mesh = init_device_mesh("opdock", (2,))
    assert_close(trained(fully_shard(fresh(), mesh=mesh), half), expected)
    split = parallelize_module(fresh(), mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()})
    assert_close(trained(split, whole), expected)
    print("trained", flush=True)

    if "--then-die" in sys.argv:
        dist.barrier()
        if rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        with pytest.raises(RuntimeError, match=r"(?i)connection|peer"):
            trained(replicated, half)
        print("noticed", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
