"""Subtracts each piece's own maximum, and adds up sums that are on different scales."""


def setup():
    return {"total": 0, "weighted": 0}


def solve(state, scores, values):
    powers = (scores - scores.amax(-1, keepdim=True)).exp()
    state["total"] = state["total"] + powers.sum(-1, keepdim=True)
    state["weighted"] = state["weighted"] + powers @ values
    return state["weighted"] / state["total"]
