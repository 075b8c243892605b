"""Tells how much of a batch is padding, or has its labels ignored.

These shares depend on a tensor's values, so they are read at each call. So are the few prices that do: see
PRICED_EACH_TIME in operators.py.
"""

import numpy as np
import torch

SHORTEST_SEQUENCE = 16
# A smaller table is one of segments or types, in which a long run of one id is ordinary.
SMALLEST_VOCABULARY = 100
# Text has many different tokens. A batch with fewer is a stand-in, such as one of all ones.
FEWEST_TOKENS = 8


def share_of(ids: torch.Tensor, vocabulary: int) -> float:
    """Padding is a run of one id at the ends of the rows, or at their starts. 0 where it cannot be told."""
    if ids.dim() != 2 or ids.shape[1] < SHORTEST_SEQUENCE or vocabulary < SMALLEST_VOCABULARY:
        return 0
    if not can_be_read(ids):
        return 0
    rows = ids.cpu().numpy()
    tokens, counts = np.unique(rows, return_counts=True)
    if len(tokens) < FEWEST_TOKENS:
        return 0
    is_the_commonest = rows == tokens[counts.argmax()]
    at_the_starts = np.logical_and.accumulate(is_the_commonest, axis=1).mean()
    at_the_ends = np.logical_and.accumulate(is_the_commonest[:, ::-1], axis=1).mean()
    return float(max(at_the_starts, at_the_ends))


def ignored_share(labels: torch.Tensor, ignore_index: int) -> float:
    if not labels.numel() or not can_be_read(labels):
        return 0
    return float((labels.cpu().numpy() == ignore_index).mean())


def can_be_read(tensor: torch.Tensor) -> bool:
    """A subclass may have no values of its own, and reading one back would spoil a CUDA graph's capture."""
    if type(tensor) is not torch.Tensor or tensor.is_meta or tensor.is_nested:
        return False
    return not (tensor.is_cuda and torch.cuda.is_current_stream_capturing())
