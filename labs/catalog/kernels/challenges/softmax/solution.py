import torch
import triton
import triton.language as tl


@triton.jit
def softmax_rows(x, out, columns, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    places = tl.program_id(0) * columns + lanes
    values = tl.load(x + places, mask=lanes < columns, other=float("-inf"))
    powers = tl.exp(values - tl.max(values))
    tl.store(out + places, powers / tl.sum(powers), mask=lanes < columns)


def solve(x):
    rows, columns = x.shape
    out = torch.empty_like(x)
    softmax_rows[(rows,)](x, out, columns, BLOCK=triton.next_power_of_2(columns), num_warps=8)
    return out
