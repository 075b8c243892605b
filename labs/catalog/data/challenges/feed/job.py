"""The store that you read from, and the trainer that you feed."""

import threading
import time
import zlib

import numpy as np
import torch

from labs.authoring import BrokenRule

BATCH = 16
LATENCY_S = 0.120
STEP_S = 0.015
RECORD = np.dtype([("number", "int64"), ("pixels", "uint8", (3, 16, 16))])
DEVICE_IN_USE = threading.Lock()  # A device takes one step at a time.


class Store:
    def __init__(self, paths):
        self.shards = [path.name for path in paths]
        self._paths = {path.name: path for path in paths}  # On the server, so only `read` may use them.

    def read(self, shard):
        """The bytes of one shard. `shard` is a name from `self.shards`."""
        time.sleep(LATENCY_S)  # Simulated: the wait for a distant server.
        return self._paths[shard].read_bytes()


def decode(data):
    """Yields the number and the picture of each record in a shard."""
    for record in np.frombuffer(zlib.decompress(data), RECORD):
        yield int(record["number"]), torch.tensor(record["pixels"]) / 255


class Trainer:
    def __init__(self, count, device):
        self.device = device
        self.visits = torch.zeros(count, dtype=torch.int64)
        self.brightness = torch.zeros(count, device=device)
        self.steps = 0

    def step(self, numbers, pictures):
        """numbers: [batch], on the CPU. pictures: [batch, 3, 16, 16], on self.device."""
        if len(pictures) > BATCH:
            raise BrokenRule(f"A batch has {len(pictures)} pictures, and may have {BATCH}.")
        with DEVICE_IN_USE:
            self.visits += torch.bincount(numbers, minlength=len(self.visits))
            self.brightness[numbers] = pictures.mean((1, 2, 3))
            self.steps += 1
            time.sleep(STEP_S)  # Simulated: the wait for a GPU's step.
