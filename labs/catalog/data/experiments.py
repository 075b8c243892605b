"""Real DataLoaders that feed small models, from files that are generated in the job's own folder."""

import io
import math
import os
import random
import resource
import tempfile
import time
import warnings
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset, IterableDataset, default_collate

from labs.authoring import Experiment, PipelineLog


def new_folder():
    """It lies in the job's own folder, which is removed when the job ends."""
    return Path(tempfile.mkdtemp(dir=Path.cwd()))


def cosine_waves():
    """Row k is the k-th of the 64 patterns from which JPEG builds a block of 8 × 8 pixels."""
    steps = torch.arange(8.0)
    waves = torch.cos(math.pi * steps[:, None] * (steps + 0.5) / 8) / 2
    waves[0] /= math.sqrt(2)
    return torch.kron(waves, waves)


@cache
def waves_on(device):
    return cosine_waves().to(device)


@cache
def random_picture(side, seed):
    """A compressed picture. As in a photograph, most of the finer patterns have a weight of zero."""
    fineness = np.add.outer(np.arange(8), np.arange(8)).flatten()
    noise = np.random.default_rng(seed).normal(size=(3 * (side // 8) ** 2, 64))
    weights = (noise * 24 * 0.5**fineness).round().clip(-127, 127).astype(np.int8)
    return zlib.compress(weights.tobytes(), level=1)


@cache
def write_pictures(count, side):
    """One file for each picture. Only eight are different, which keeps the writing quick."""
    folder = new_folder()
    paths = [folder / f"{number}.picture" for number in range(count)]
    for number, path in enumerate(paths):
        path.write_bytes(random_picture(side, number % 8))
    return paths


def unzip(data):
    """The first half of decoding. It gives 64 int8 weights for each block of 8 × 8 pixels."""
    weights = torch.frombuffer(bytearray(zlib.decompress(data)), dtype=torch.int8)
    blocks = math.isqrt(len(weights) // (3 * 64))  # Along one side.
    return weights.view(3, blocks, blocks, 64)


def to_pixels(weights):
    """The second half, for one picture or a batch. Each block is a weighted sum of 64 patterns."""
    blocks = weights.float() @ waves_on(weights.device)
    rows = blocks.unflatten(-1, (8, 8)).transpose(-3, -2)
    return rows.flatten(-4, -3).flatten(-2).div(16).clamp(-1, 1)


def decode(data):
    """Turns a file's bytes into a picture of 3 × 32 × 32 floats."""
    return F.interpolate(to_pixels(unzip(data))[None], size=32, mode="bilinear")[0]


def read(path, latency_s):
    if latency_s:
        time.sleep(latency_s)  # Simulated: the wait for a distant server.
    return path.read_bytes()


class Files(Dataset):
    def __init__(self, paths, latency_s=0, prepare=decode):
        self.paths, self.latency_s, self.prepare = paths, latency_s, prepare

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        began = time.monotonic()  # For the timeline.
        return self.prepare(read(self.paths[index], self.latency_s)), began


def collate(samples):
    """Stacks the pictures, and notes when their loading began and ended."""
    pictures, began = zip(*samples, strict=True)
    return default_collate(pictures), began[0], time.monotonic()


def make_loader(dataset, batch, workers, **options):
    if workers:
        options["multiprocessing_context"] = "fork"
        tempfile.tempdir = str(Path.cwd())  # For the workers' sockets, whose paths must be short.
        warnings.filterwarnings("ignore", "This DataLoader will create")  # We exceed the cores on purpose.
    return DataLoader(dataset, batch_size=batch, num_workers=workers, collate_fn=collate, **options)


def small_cnn_step(device):
    torch.set_num_threads(1)  # On a CPU, the step keeps to one core, and leaves the others to the workers.
    layers = [nn.Conv2d(3, 16, 8, stride=8), nn.ReLU(), nn.Conv2d(16, 32, 3), nn.ReLU()]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10)).to(device)
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-3)

    def step(pictures):
        labels = torch.arange(len(pictures), device=device) % 10
        loss = F.cross_entropy(model(pictures), labels)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        return loss.item()  # Waits for the device, so that the step's time is all of its time.

    return step


def train(loader, step, device, epochs=1):
    log = PipelineLog()
    number = 0
    for _ in range(epochs):
        with log.stage(number, "start"):
            batches = iter(loader)
        for pictures, began, ended in batches:
            log.add(number, "load", began - log.origin, ended - log.origin)
            if device.type == "cuda":
                with log.stage(number, "upload"):
                    pictures = pictures.to(device)
            with log.stage(number, "step"):
                step(pictures)
            number += 1
    return log


def mean_s(log, stage):
    """The time of a stage, for the average batch."""
    times_s = [span.end_s - span.start_s for span in log.spans if span.stage == stage]
    return sum(times_s) / len(log.latencies())


def share_without_a_step(log):
    return 1 - mean_s(log, "step") * len(log.latencies()) / log.duration_s()


crew = Experiment()


@crew.inputs
def nothing():
    return ()


def with_workers(dataset, workers, cores, device):
    allowed = sorted(os.sched_getaffinity(0))[-cores:]
    loader = make_loader(
        dataset,
        batch=8,
        workers=workers,
        # All of the workers share the allowed cores.
        worker_init_fn=lambda _: os.sched_setaffinity(0, allowed),
        persistent_workers=workers > 0,  # They start before the clock does.
    )
    step = small_cnn_step(device)
    return lambda: train(loader, step, device)


@crew.variant
def large(workers, cores, batches, device):
    dataset = Files(write_pictures(8 * batches, side=192))
    return with_workers(dataset, workers, cores, device)


@crew.variant
def remote(workers, cores, batches, device):
    dataset = Files(write_pictures(8 * batches, side=32), latency_s=0.003)
    return with_workers(dataset, workers, cores, device)


@crew.figure
def waiting(log):
    return share_without_a_step(log)


@crew.figure
def load_time(log):
    return mean_s(log, "load")


@crew.figure
def step_time(log):
    return mean_s(log, "step")


class Delays(Dataset):
    """Simulated: each sample is a whole batch, and loading it is a sleep."""

    def __init__(self, delays_ms):
        self.delays_ms = delays_ms

    def __len__(self):
        return len(self.delays_ms)

    def __getitem__(self, index):
        began = time.monotonic()
        time.sleep(self.delays_ms[index] / 1000)
        return "no data", began


def ten_ms_step(batch):
    time.sleep(0.010)  # Simulated: like a GPU's step, it leaves the CPU free.


queue = Experiment()


@queue.inputs
def nothing():
    return ()


def with_prefetching(delays_ms, prefetch):
    options = {"prefetch_factor": prefetch, "persistent_workers": True}
    loader = make_loader(Delays(delays_ms), batch=1, workers=1, **options)
    return lambda: train(loader, ten_ms_step, torch.device("cpu"))


@queue.variant
def steady(prefetch, batches):
    return with_prefetching([14] * batches, prefetch)


@queue.variant
def stalls(prefetch, batches):
    delays_ms = [60 if number % 12 == 10 else 2 for number in range(batches)]
    return with_prefetching(delays_ms, prefetch)


@queue.figure
def waiting(log):
    return share_without_a_step(log)


restarts = Experiment()


@restarts.inputs
def place_for_notes():
    return (new_folder(),)


def short_epochs(notes, epochs, device, **options):
    dataset = Files(write_pictures(32, side=32))
    step = small_cnn_step(device)

    def note_start(worker):
        (notes / str(os.getpid())).touch()  # So that we can count the processes.

    def run(notes):
        for old in notes.iterdir():
            old.unlink()
        loader = make_loader(dataset, batch=8, workers=2, worker_init_fn=note_start, **options)
        return train(loader, step, device, epochs)

    return run


@restarts.variant
def usual(inputs, epochs, device):
    return short_epochs(*inputs, epochs, device)


@restarts.variant
def persistent(inputs, epochs, device):
    return short_epochs(*inputs, epochs, device, persistent_workers=True)


@restarts.figure
def processes(inputs):
    return len(list(inputs[0].iterdir()))


@restarts.figure
def epoch_gap(log):
    """From the last step of an epoch to the first step of the next, on average."""
    steps = [span for span in log.spans if span.stage == "step"]
    firsts = [span.item for span in log.spans if span.stage == "start"]
    gaps_s = [steps[first].start_s - steps[first - 1].end_s for first in firsts[1:]]
    return sum(gaps_s) / len(gaps_s)


@cache
def write_shards(count, side, each):
    """The same pictures, `each` to a file. Every picture follows four bytes that give its size."""
    folder = new_folder()
    paths = []
    for first in range(0, count, each):
        paths.append(folder / f"{first}.shard")
        with paths[-1].open("wb") as shard:
            for number in range(first, min(first + each, count)):
                data = random_picture(side, number % 8)
                shard.write(len(data).to_bytes(4, "little") + data)
    return paths


class Shards(IterableDataset):
    def __init__(self, paths, latency_s=0):
        self.paths, self.latency_s = paths, latency_s

    def __iter__(self):
        began = time.monotonic()  # For the timeline.
        for path in self.paths:
            shard = io.BytesIO(read(path, self.latency_s))
            while size := int.from_bytes(shard.read(4), "little"):
                yield decode(shard.read(size)), began
                began = time.monotonic()


def drop_from_page_cache(paths):
    for path in paths:
        with path.open("rb") as file:
            os.fsync(file.fileno())  # Linux drops only what the disk already has.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def bytes_from_disk():
    """All that Linux has fetched from a disk for this thread. It counts in blocks of 512 bytes."""
    return 512 * resource.getrusage(resource.RUSAGE_THREAD).ru_inblock


storage = Experiment()


@storage.inputs
def place_for_notes():
    return ({},)


def from_source(kind, paths, source, device):
    dataset = kind(paths, latency_s=0.002 if source == "remote" else 0)
    loader = make_loader(dataset, batch=16, workers=0)
    step = small_cnn_step(device)

    def run(notes):
        if source == "disk":
            drop_from_page_cache(paths)  # The clock starts after this.
        before = bytes_from_disk()
        log = train(loader, step, device)
        notes.update(from_disk=bytes_from_disk() - before, files=len(paths))
        return log

    return run


@storage.variant
def files(pictures, source, device):
    return from_source(Files, write_pictures(pictures, side=32), source, device)


@storage.variant
def shards(pictures, source, device):
    return from_source(Shards, write_shards(pictures, side=32, each=64), source, device)


@storage.figure
def requests(inputs):
    return inputs[0]["files"]


@storage.figure
def from_disk(inputs):
    return inputs[0]["from_disk"]


split = Experiment()


@split.inputs
def picture_files(batch, batches):
    return (write_pictures(batch * batches, side=128),)


def one_worker(dataset, batch, step, device, **options):
    loader = make_loader(dataset, batch, workers=1, persistent_workers=True, **options)
    return lambda paths: train(loader, step, device)


def whole_picture(data):
    return to_pixels(unzip(data))


@split.variant
def in_worker(inputs, batch, device):
    dataset = Files(*inputs, prepare=whole_picture)
    return one_worker(dataset, batch, small_cnn_step(device), device)


@split.variant
def on_device(inputs, batch, device):
    dataset = Files(*inputs, prepare=unzip)
    step = small_cnn_step(device)
    return one_worker(dataset, batch, lambda weights: step(to_pixels(weights)), device)


@split.variant
def pinned(inputs, batch, device):
    dataset = Files(*inputs, prepare=whole_picture)
    return one_worker(dataset, batch, small_cnn_step(device), device, pin_memory=True)


@split.figure
def sent(inputs, batch, variant):
    prepare = unzip if variant == "on_device" else whole_picture
    return batch * prepare(inputs[0][0].read_bytes()).nbytes


@split.figure
def load_time(log):
    return mean_s(log, "load")


@split.figure
def step_time(log):
    return mean_s(log, "step")


@split.figure
def upload_time(log):
    return mean_s(log, "upload")


PADDING = -1
ROWS = 8  # In a batch.


def write_documents(count, limit):
    """Writes tokens to one file, and returns a view of each document in it. Most documents are short."""
    draw = random.Random(1)
    lengths = [min(limit, math.ceil(draw.lognormvariate(math.log(limit / 6), 0.9))) for _ in range(count)]
    path = new_folder() / "tokens"
    np.random.default_rng(0).integers(256, size=sum(lengths)).tofile(path)
    return torch.from_file(str(path), size=sum(lengths), dtype=torch.int64).split(lengths)


class Layer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.embedding, self.qkv = nn.Embedding(256, width), nn.Linear(width, 3 * width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, tokens, owners):  # Each is [rows, length].
        x = self.embedding(tokens)
        q, k, v = (part.unflatten(-1, (-1, 64)).transpose(1, 2) for part in self.qkv(x).chunk(3, -1))
        mask = (owners[:, :, None] == owners[:, None, :]).tril()
        mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=mask[:, None])
        return self.mlp(x + mixed.transpose(1, 2).flatten(2))


def train_on_text(loader, width, device):
    torch.set_num_threads(1)  # As in the other experiments.
    layer = Layer(width).to(device)

    def run(documents, notes):
        log = PipelineLog()
        notes.update(places=0, tokens=0)
        began_s = log.now()
        for number, batch in enumerate(loader):
            log.add(number, "load", began_s, log.now())
            with log.stage(number, "step"):
                tokens, owners = batch.to(device).unbind(-1)
                real = owners != PADDING
                loss = (layer(tokens.clamp(min=0), owners) * real[..., None]).square().mean()
                loss.backward()
                layer.zero_grad()
                notes["places"] += real.numel()
                notes["tokens"] += real.sum().item()  # Waits for the device.
            began_s = log.now()
        return log

    return run


def pad(rows, length=None):
    """Fills each row to `length`, or else to the length of the longest."""
    length = length or max(len(row) for row in rows)
    filled = [F.pad(row, (0, 0, 0, length - len(row)), value=PADDING) for row in rows]
    return torch.stack(filled)


lengths = Experiment()


@lengths.inputs
def documents_and_notes(count, limit):
    # Beside each token goes the number of the document that owns it.
    documents = []
    for number, tokens in enumerate(write_documents(count, limit)):
        documents.append(torch.stack([tokens, torch.full_like(tokens, number)], dim=1))
    return documents, {}


@lengths.variant
def to_limit(inputs, limit, width, device):
    documents, _ = inputs
    loader = DataLoader(documents, ROWS, collate_fn=lambda rows: pad(rows, limit))
    return train_on_text(loader, width, device)


@lengths.variant
def to_longest(inputs, width, device):
    documents, _ = inputs
    return train_on_text(DataLoader(documents, ROWS, collate_fn=pad), width, device)


@lengths.variant
def bucketed(inputs, width, device):
    documents, _ = inputs
    by_length = sorted(range(len(documents)), key=lambda number: len(documents[number]))
    batches = [by_length[first : first + ROWS] for first in range(0, len(documents), ROWS)]
    random.Random(0).shuffle(batches)
    loader = DataLoader(documents, batch_sampler=batches, collate_fn=pad)
    return train_on_text(loader, width, device)


@lengths.variant
def packed(inputs, limit, width, device):
    documents, _ = inputs
    rows = torch.cat(documents).split(limit)  # End to end, and cut wherever a row is full.
    return train_on_text(DataLoader(rows, ROWS, collate_fn=pad), width, device)


@lengths.figure
def real_share(inputs):
    _, notes = inputs
    return notes["tokens"] / notes["places"]


@lengths.figure
def token_rate(inputs, log):
    _, notes = inputs
    return notes["tokens"] / log.duration_s()


@lengths.figure
def steps(log):
    return len(log.latencies())


# The mysteries. They use no workers, so that one traced call shows all of their work.


def wide_model(device):
    torch.set_num_threads(1)  # On a CPU, the model keeps to one core.
    width = 8192 if device.type == "cuda" else 384
    layers = [nn.Linear(16, width), nn.ReLU(inplace=True), nn.Linear(width, width)]
    return nn.Sequential(*layers).to(device).requires_grad_(False)


def standardise(values):
    centred = values - values.mean(-1, keepdim=True)
    return (centred / values.std(-1, keepdim=True)).clamp(-3, 3)


class Table(Dataset):
    def __init__(self, values):
        self.values = values

    def __len__(self):
        return len(self.values)

    def __getitem__(self, index):
        return standardise(self.values[index])


def score(model, loader):
    device = model[0].weight.device
    return [model(batch.to(device)) for batch in loader]


case_table = Experiment()


@case_table.inputs
def model_and_table(device):
    return wide_model(device), Table(torch.randn(1024, 16))


@case_table.variant
def as_found():
    return lambda model, table: score(model, DataLoader(table, batch_size=512))


@case_table.variant
def larger_batch():
    return lambda model, table: score(model, DataLoader(table, batch_size=1024))


@case_table.variant
def slices():
    def run(model, table):
        batches = [slice(0, 512), slice(512, 1024)]
        return score(model, DataLoader(table, sampler=batches, batch_size=None))

    return run


@case_table.variant
def no_gradients():
    @torch.inference_mode()
    def run(model, table):
        return score(model, DataLoader(table, batch_size=512))

    return run


def fetch(paths, device):
    """Reads tables of 16 columns from a store whose latency is simulated, and joins them."""
    parts = [np.frombuffer(read(path, latency_s=0.001), np.float32) for path in paths]
    return torch.from_numpy(np.concatenate(parts)).view(-1, 16).to(device)


def write_table(table, files):
    folder = new_folder()
    paths = [folder / str(number) for number in range(files)]
    for path, part in zip(paths, table.chunk(files), strict=True):
        part.numpy().tofile(path)
    return paths


case_store = Experiment()


@case_store.inputs
def model_and_rows(device):
    return wide_model(device), torch.randn(2048, 16)


@case_store.variant
def as_found(inputs, device):
    paths = write_table(inputs[1], files=64)
    return lambda model, table: model(fetch(paths, device))


@case_store.variant
def one_file(inputs, device):
    paths = write_table(inputs[1], files=1)
    return lambda model, table: model(fetch(paths, device))


@case_store.variant
def two_batches(inputs, device):
    paths = write_table(inputs[1], files=64)
    return lambda model, table: [model(fetch(half, device)) for half in (paths[:32], paths[32:])]


@case_store.variant
def half_the_bytes(inputs, device):
    paths = write_table(inputs[1].half(), files=64)

    def run(model, table):
        parts = [np.frombuffer(read(path, latency_s=0.001), np.float16) for path in paths]
        return model(torch.from_numpy(np.concatenate(parts)).view(-1, 16).to(device).float())

    return run


case_text = Experiment()


@case_text.inputs
def model_and_sentences(device):
    word_counts = [256, *range(32, 47)]
    sentences = [torch.randn(words, 16, device=device) for words in word_counts]
    return wide_model(device), sentences


def padded(sentences):
    return nn.utils.rnn.pad_sequence(sentences, batch_first=True)


@case_text.variant
def as_found():
    return lambda model, sentences: model(padded(sentences))


@case_text.variant
def prepared(inputs):
    batch = padded(inputs[1])
    return lambda model, sentences: model(batch)


@case_text.variant
def end_to_end():
    return lambda model, sentences: model(torch.cat(sentences))


@case_text.variant
def sorted_first():
    return lambda model, sentences: model(padded(sorted(sentences, key=len)))
