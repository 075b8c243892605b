import torch


def checks(device):
    return [{"n": 1_000_003}, {"n": 1}, {"n": 257}]


def timed(device):
    return {"n": 2**27}


def inputs(device, n):
    return torch.randn(n, device=device), torch.randn(n, device=device)


def reference(x, y):
    return (x + y).relu()
