import torch
import torch.nn.functional as F


def solve(tokens, lengths, length):
    """tokens: all the documents, end to end. lengths: the size of each. length: the size of a row."""
    padding = -len(tokens) % length
    rows = F.pad(tokens, (0, padding), value=0).view(-1, length)

    # The document of each token. The padding is one more document.
    documents = torch.arange(len(lengths), device=tokens.device).repeat_interleave(lengths)
    documents = F.pad(documents, (0, padding), value=-1).view(-1, length)

    # Shift before cutting into rows, so that the last token of a row keeps its target.
    targets = tokens.roll(-1)
    targets[lengths.cumsum(0) - 1] = -100
    targets = F.pad(targets, (0, padding), value=-100).view(-1, length)

    mask = (documents[:, :, None] == documents[:, None, :]).tril()
    # A token's position is the number of earlier tokens that it may see.
    positions = mask.sum(-1) - 1
    return rows, targets, positions, mask
