import math

import torch

from labs.cuda import Kernel

SOURCE = """
__global__ void add_relu(const float* x, const float* y, float* out, long long n) {
    long long first = 32 * (blockIdx.x * (long long) blockDim.x + threadIdx.x);
    for (long long i = first; i < first + 32 && i < n; i++) {
        out[i] = fmaxf(x[i] + y[i], 0.0f);
    }
}
"""
add_relu = Kernel(SOURCE, "add_relu")


def solve(x, y):
    out, n = torch.empty_like(x), x.numel()
    add_relu(grid=math.ceil(n / (256 * 32)), block=256, args=[x, y, out, n])
    return out
