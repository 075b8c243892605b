import torch
import triton
import triton.language as tl


@triton.jit
def softmax_rows(x, out, columns, BLOCK: tl.constexpr):
    row = tl.program_id(0) * columns
    lanes = tl.arange(0, BLOCK)

    largest = float("-inf")
    for start in range(0, columns, BLOCK):
        values = tl.load(x + row + start + lanes, mask=start + lanes < columns, other=float("-inf"))
        largest = tl.maximum(largest, tl.max(values))

    total = 0.0
    for start in range(0, columns, BLOCK):
        values = tl.load(x + row + start + lanes, mask=start + lanes < columns, other=float("-inf"))
        total += tl.sum(tl.exp(values - largest))

    for start in range(0, columns, BLOCK):
        values = tl.load(x + row + start + lanes, mask=start + lanes < columns)
        tl.store(out + row + start + lanes, tl.exp(values - largest) / total, mask=start + lanes < columns)


def solve(x):
    rows, columns = x.shape
    out = torch.empty_like(x)
    softmax_rows[(rows,)](x, out, columns, BLOCK=32, num_warps=1)
    return out
