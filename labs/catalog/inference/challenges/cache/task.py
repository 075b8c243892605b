import torch


def checks(device):
    return [{"prompt": 13, "width": 24}, {"prompt": 1, "width": 8}]


def timed(device):
    return {"prompt": 8192, "width": 2048} if device.type == "cuda" else {"prompt": 1024, "width": 512}


def setup_inputs(device, prompt, width):
    weights = (torch.randn(width, width, device=device) / width**0.5 for _ in range(3))
    return torch.randn(prompt, width, device=device), *weights


def inputs(device, prompt, width):
    return (torch.randn(1, width, device=device),)


def reference_setup(prompt, wq, wk, wv):
    return [prompt, wq, wk, wv]


def reference(state, token):
    tokens = state[0] = torch.cat([state[0], token])
    _, wq, wk, wv = state
    return (token @ wq @ wk.T @ tokens.T / len(wq) ** 0.5).softmax(-1) @ tokens @ wv
