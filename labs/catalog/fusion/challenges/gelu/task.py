import math

import torch


def checks(device):
    return [{"shape": "1000003"}, {"shape": "1"}, {"shape": "37x1021"}]


def timed(device):
    return {"shape": str(2**27 if device.type == "cuda" else 2**24)}


def inputs(device, shape):
    # Wide enough that a tanh built from exponentials overflows unless it is careful.
    return (torch.empty([int(size) for size in shape.split("x")], device=device).uniform_(-12, 12),)


def reference(x):
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
