import torch


def setup():
    return {"scores": [], "values": []}


def solve(state, scores, values):
    """scores is [rows, keys] and values is [keys, 16]: the next piece of each."""
    state["scores"].append(scores)
    state["values"].append(values)
    return torch.cat(state["scores"], dim=1).softmax(-1) @ torch.cat(state["values"])
