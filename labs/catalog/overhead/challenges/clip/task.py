import torch


def checks(device):
    return [{"n": 37, "size": 1}, {"n": 37, "size": 0.001}, {"n": 1, "size": 9}]


def timed(device):
    return {"n": 1024, "size": 1}


def inputs(device, n, size):
    state = size * torch.randn(8, n, device=device)
    return state, torch.eye(n, device=device) + torch.randn(n, n, device=device) / (8 * n**0.5)


def reference(state, weight):
    for _ in range(30):
        state = state @ weight
        state = state / state.abs().max().clamp_min(1)
    return state
