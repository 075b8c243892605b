"""The last token of a document learns to predict the first of the next."""

import torch
import torch.nn.functional as F


def solve(tokens, lengths, length):
    padding = -len(tokens) % length
    rows = F.pad(tokens, (0, padding), value=0).view(-1, length)

    documents = torch.arange(len(lengths), device=tokens.device).repeat_interleave(lengths)
    documents = F.pad(documents, (0, padding), value=-1).view(-1, length)

    targets = tokens.roll(-1)
    targets[-1] = -100
    targets = F.pad(targets, (0, padding), value=-100).view(-1, length)

    mask = (documents[:, :, None] == documents[:, None, :]).tril()
    positions = mask.sum(-1) - 1
    return rows, targets, positions, mask
