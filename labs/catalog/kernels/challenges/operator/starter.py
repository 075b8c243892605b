import torch


@torch.compiler.disable  # As with a C++ extension, the compiler cannot see inside this.
def running_total(x):
    return x.cumsum(-1)


@torch.compile
def solve(x):
    return running_total(x * x + 1) * 0.5 - 3
