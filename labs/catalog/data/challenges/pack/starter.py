import torch
import torch.nn.functional as F


def solve(tokens, lengths, length):
    """tokens: all the documents, end to end. lengths: the size of each. length: the size of a row."""
    device = tokens.device
    padding = -len(tokens) % length
    rows = F.pad(tokens, (0, padding), value=0).view(-1, length)

    # These three treat all of the tokens as one long document.
    targets = F.pad(tokens[1:], (0, padding + 1), value=-100).view(-1, length)
    positions = torch.arange(length, device=device).repeat(len(rows), 1)
    mask = torch.ones(len(rows), length, length, dtype=torch.bool, device=device).tril()
    return rows, targets, positions, mask
