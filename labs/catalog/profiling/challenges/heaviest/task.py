import torch
from torch import nn


def checks(device):
    return [{"case": case} for case in range(1, 5)]


def draw_layers():
    """Rows, input features, output features and calls of each shape, with the heaviest first."""
    features = (torch.randperm(16)[:10] + 48).tolist()  # All differ, but too little to change the order.
    # The heaviest has neither the most calls nor the largest one.
    rows_and_calls = [(64, 8 + int(torch.randint(4, ()))), (192, 1), (4, 20), (32, 4), (16, 6)]
    layers = []
    for number, (rows, calls) in enumerate(rows_and_calls):
        layers.append((rows + int(torch.randint(4, ())), features[number], features[5 + number], calls))
    return layers


def inputs(device, case):
    calls = []
    for rows, features_in, features_out, count in draw_layers():
        for _ in range(count):
            calls.append((nn.Linear(features_in, features_out), torch.randn(rows, features_in)))
    calls = [calls[index] for index in torch.randperm(len(calls))]

    @torch.no_grad()
    def forward():
        for layer, x in calls:
            layer(x).relu()

    forward.calls = calls  # For the reference, which uses no profiler.
    return forward, device


def reference(forward, device):
    shapes = [(len(x), layer.in_features, layer.out_features) for layer, x in forward.calls]
    heaviest = max(shapes, key=lambda shape: shape[0] * shape[1] * shape[2] * shapes.count(shape))
    return torch.tensor([*heaviest, shapes.count(heaviest)], device=device)


def explain(results, expected):
    got, want = results[0].tolist(), expected[0].tolist()
    if got[:3] == want[:3]:
        return f"The shape is right, but it ran {want[3]} times, and not {got[3]}. Profile exactly one call."
    if got[:3] == [want[0], want[2], want[1]]:
        return "The input and output features are exchanged. addmm gets the weight already transposed."
    return (
        f"It should be {want}, and is {got}. Compare the FLOPs of each shape over all of its calls, and "
        "check which of addmm's inputs you read the sizes from."
    )
