import torch


def checks(device):
    return [{"width": 37}]


def timed(device):
    return {"width": 64}


def setup_inputs(device, width):
    return ([torch.randn(width, width, device=device) / width**0.5 for _ in range(40)],)


def inputs(device, width):
    return (torch.randn(8, width, device=device),)


def reference_setup(weights):
    return weights


def reference(weights, x):
    for weight in weights:
        x = torch.tanh(x @ weight)
    return x
