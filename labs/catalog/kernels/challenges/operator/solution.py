import torch


@torch.library.custom_op("course::running_total", mutates_args=())
def running_total(x: torch.Tensor) -> torch.Tensor:
    return x.cumsum(-1)


@running_total.register_fake
def running_total_shapes(x):
    return torch.empty_like(x)


@torch.compile(fullgraph=True)
def solve(x):
    return running_total(x * x + 1) * 0.5 - 3
