"""The mask keeps documents apart, and is no longer causal."""

import torch
import torch.nn.functional as F


def solve(tokens, lengths, length):
    padding = -len(tokens) % length
    rows = F.pad(tokens, (0, padding), value=0).view(-1, length)

    documents = torch.arange(len(lengths), device=tokens.device).repeat_interleave(lengths)
    documents = F.pad(documents, (0, padding), value=-1).view(-1, length)

    targets = tokens.roll(-1)
    targets[lengths.cumsum(0) - 1] = -100
    targets = F.pad(targets, (0, padding), value=-100).view(-1, length)

    mask = documents[:, :, None] == documents[:, None, :]
    positions = mask.tril().sum(-1) - 1
    return rows, targets, positions, mask
