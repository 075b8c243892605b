from job import BATCH, decode
from torch.utils.data import DataLoader, IterableDataset


class Shards(IterableDataset):
    def __init__(self, store):
        self.store = store

    def __iter__(self):
        for shard in self.store.shards:
            yield from decode(self.store.read(shard))


def solve(store, trainer):
    """Trains for one epoch: on every picture once, in any order."""
    loader = DataLoader(Shards(store), batch_size=BATCH)
    for numbers, pictures in loader:
        trainer.step(numbers, pictures.to(trainer.device))
    return trainer.brightness
