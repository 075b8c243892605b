"""An operator that the compiler cannot work out the result's shape for."""

import torch


@torch.library.custom_op("course::running_total", mutates_args=())
def running_total(x: torch.Tensor) -> torch.Tensor:
    return x.cumsum(-1)


@torch.compile
def solve(x):
    return running_total(x * x + 1) * 0.5 - 3
