import torch


def network(weights, x):
    for weight in weights:
        x = torch.tanh(x @ weight)
    return x


def setup(weights):
    slot = weights[0].new_zeros(8, len(weights[0]))
    network(weights, slot)  # Libraries set themselves up on first use, which a capture does not allow.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = network(weights, slot)
    return graph, slot, output


def solve(captured, x):
    graph, slot, output = captured
    slot.copy_(x)
    graph.replay()
    return output
