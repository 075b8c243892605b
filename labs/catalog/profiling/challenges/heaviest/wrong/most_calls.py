import torch
from torch.profiler import profile


def solve(forward, device):
    with profile(record_shapes=True, with_flops=True) as profiler:
        forward()
    averages = profiler.key_averages(group_by_input_shape=True)
    matmuls = [row for row in averages if row.key == "aten::addmm"]
    heaviest = max(matmuls, key=lambda row: row.count)

    # The inputs of addmm are the bias, the layer's input, and the transposed weight.
    rows, features_in = heaviest.input_shapes[1]
    features_out = heaviest.input_shapes[2][1]
    return torch.tensor([rows, features_in, features_out, heaviest.count], device=device)
