from job import BATCH, decode
from torch.utils.data import DataLoader, IterableDataset, get_worker_info


class Shards(IterableDataset):
    def __init__(self, store):
        self.store = store

    def __iter__(self):
        # Every worker runs this. Each takes its own shards, so that none is read twice.
        worker = get_worker_info()
        for shard in self.store.shards[worker.id :: worker.num_workers]:
            yield from decode(self.store.read(shard))


def solve(store, trainer):
    """Trains for one epoch: on every picture once, in any order."""
    loader = DataLoader(
        Shards(store),
        batch_size=BATCH,
        num_workers=4,  # A shard takes 120 ms to read, and feeds the trainer for 30 ms.
        prefetch_factor=4,  # Two shards, so that a worker starts its next read at once.
        multiprocessing_context="fork",
    )
    for numbers, pictures in loader:
        trainer.step(numbers, pictures.to(trainer.device))
    return trainer.brightness
