import tempfile
import zlib
from pathlib import Path

import numpy as np
import torch
from job import RECORD, STEP_S, Store, Trainer

from labs.authoring import BrokenRule


def checks(device):
    # Neither the shards nor the pictures share out evenly, and the second has fewer shards than workers.
    return [{"shards": 5, "each": 19}, {"shards": 1, "each": 3}]


def timed(device):
    return {"shards": 12, "each": 32}


def small(device):
    return {"shards": 3, "each": 5}


def inputs(device, shards, each):
    # The job's own folder is removed when the job ends. The workers' sockets go there too.
    tempfile.tempdir = str(Path.cwd())
    folder = Path(tempfile.mkdtemp())
    paths = []
    for index, numbers in enumerate(torch.randperm(shards * each).split(each)):
        records = np.empty(each, RECORD)
        records["number"] = numbers.numpy()
        records["pixels"] = torch.randint(256, records["pixels"].shape).numpy()
        paths.append(folder / f"{index}.shard")
        paths[-1].write_bytes(zlib.compress(records.tobytes(), level=1))
    return Store(paths), Trainer(shards * each, device)


def reference(store, trainer):
    brightness = np.zeros(len(trainer.visits))
    for path in store._paths.values():
        records = np.frombuffer(zlib.decompress(path.read_bytes()), RECORD)
        brightness[records["number"]] = records["pixels"].mean((1, 2, 3)) / 255
    return torch.from_numpy(brightness).to(trainer.device)


def rules(result, store, trainer):
    most_visits = int(trainer.visits.max())
    if most_visits > 1:
        raise BrokenRule(
            f"A picture was trained on {most_visits} times in one epoch. "
            "Each worker runs its own copy of the dataset. Which shards does each copy read? "
            "`get_worker_info()` knows the worker only in `__iter__`, since `__init__` runs before it starts."
        )
    missed = int((trainer.visits == 0).sum())
    if missed:
        raise BrokenRule(
            f"{missed} of the {len(trainer.visits)} pictures never reached the trainer. "
            "Check that every shard has a reader, and that no short batch is dropped."
        )
    return f"Its {trainer.steps} steps alone take {1000 * trainer.steps * STEP_S:.0f} ms."


def explain(results, expected):
    return "Every picture arrived once, but the result differs. Keep each picture with its own number."
