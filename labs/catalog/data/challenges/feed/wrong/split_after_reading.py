"""Correct, and no faster: every worker still waits for every shard."""

from job import BATCH, decode
from torch.utils.data import DataLoader, IterableDataset, get_worker_info


class Shards(IterableDataset):
    def __init__(self, store):
        self.store = store

    def __iter__(self):
        worker = get_worker_info()
        for shard in self.store.shards:
            records = list(decode(self.store.read(shard)))
            yield from records[worker.id :: worker.num_workers]


def solve(store, trainer):
    """Trains for one epoch: on every picture once, in any order."""
    loader = DataLoader(
        Shards(store),
        batch_size=BATCH,
        num_workers=4,
        prefetch_factor=4,
        multiprocessing_context="fork",
    )
    for numbers, pictures in loader:
        trainer.step(numbers, pictures.to(trainer.device))
    return trainer.brightness
