"""Caches the prompt, and never adds to the cache."""

import torch


def setup(prompt, wq, wk, wv):
    return prompt @ wk, prompt @ wv, wq, wk, wv


def solve(state, token):
    keys, values, wq, wk, wv = state
    keys, values = torch.cat([keys, token @ wk]), torch.cat([values, token @ wv])
    return ((token @ wq) @ keys.T / len(wq) ** 0.5).softmax(-1) @ values
