"""`python -m opdock_torch.op_db`: PyTorch's own operator samples on a device, against the CPU."""
