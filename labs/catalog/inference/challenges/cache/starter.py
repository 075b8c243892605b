import torch


def setup(prompt, wq, wk, wv):
    """Runs once, and is not timed. prompt is [tokens, width]."""
    return {"tokens": prompt, "weights": (wq, wk, wv)}


def solve(state, token):
    """token is [1, width]. It attends to the prompt, to the tokens of earlier calls, and to itself."""
    wq, wk, wv = state["weights"]
    tokens = state["tokens"] = torch.cat([state["tokens"], token])
    keys, values = tokens @ wk, tokens @ wv
    scores = (token @ wq) @ keys.T / len(wq) ** 0.5
    return scores.softmax(-1) @ values
