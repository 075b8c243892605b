"""Makes two calls draw the same random numbers.

A very long call is counted once and traced once, and the trace must meet the operators that were counted.
Those may depend on chance, as when sampled text ends early.
"""

import random

import numpy as np
import torch

SEED = 1  # A workload's first call has 0, and may have left something in a cache for those very numbers.


def seed_generators() -> None:
    random.seed(SEED)
    np.random.seed(SEED)
    torch.manual_seed(SEED)
