import torch


def setup():
    return {"peak": None, "total": 0, "weighted": 0}


def solve(state, scores, values):
    peak = scores.amax(-1, keepdim=True)
    fade = 0
    if state["peak"] is not None:
        peak = torch.maximum(peak, state["peak"])
        fade = torch.exp(state["peak"] - peak)
    powers = torch.exp(scores - peak)
    state["total"] = state["total"] * fade + powers.sum(-1, keepdim=True)
    state["weighted"] = state["weighted"] * fade + powers @ values
    state["peak"] = peak
    return state["weighted"] / state["total"]
