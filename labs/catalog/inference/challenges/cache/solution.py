import torch


def setup(prompt, wq, wk, wv):
    room = prompt.new_empty(8, prompt.shape[1])
    keys, values = (torch.cat([prompt @ weight, room]) for weight in (wk, wv))
    return {"keys": keys, "values": values, "length": len(prompt), "weights": (wq, wk, wv)}


def solve(state, token):
    wq, wk, wv = state["weights"]
    state["length"] += 1
    keys, values = state["keys"][: state["length"]], state["values"][: state["length"]]
    keys[-1:], values[-1:] = token @ wk, token @ wv
    scores = (token @ wq) @ keys.T / len(wq) ** 0.5
    return scores.softmax(-1) @ values
