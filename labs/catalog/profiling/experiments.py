"""PyTorch's own tools, run on small programs that each hide something."""

import contextlib
import gzip
import io
import json
import random
import re
import statistics
from pathlib import Path

import torch
from torch import nn
from torch.profiler import profile, record_function, schedule

from labs.authoring import Experiment

# The table.


def classifier(vocabulary, device):
    embedding = nn.Embedding(vocabulary, 128)
    layers = [nn.Flatten(), nn.Linear(16 * 128, 256), nn.ReLU(), nn.Linear(256, 10)]
    return nn.Sequential(embedding, *layers).to(device)


def labelled_step(model, optimizer, tokens, labels):
    with record_function("forward"):
        loss = nn.functional.cross_entropy(model(tokens), labels)
    with record_function("backward"):
        loss.backward()
    with record_function("optimizer"):
        optimizer.step()
        optimizer.zero_grad()


step = Experiment()


@step.inputs
def sentences(vocabulary, device):
    tokens = torch.randint(vocabulary, (32, 16), device=device)
    return tokens, torch.randint(10, (32,), device=device)


@step.variant
def found(vocabulary, device):
    model = classifier(vocabulary, device)
    optimizer = torch.optim.Adam(model.parameters())
    return lambda tokens, labels: labelled_step(model, optimizer, tokens, labels)


@step.variant
def changed(vocabulary, device):
    model = classifier(vocabulary, device)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    return lambda tokens, labels: labelled_step(model, optimizer, tokens, labels)


@step.output
def table(call):
    call()  # Warm up: the first step also creates the optimizer's state.
    with profile() as profiler:
        call()
    rows = profiler.key_averages()
    return rows.table(sort_by="cpu_time_total", row_limit=-1, max_name_column_width=36)


def rows_of(table_text):
    """Each row of the profiler's table, as a dict from a column's heading to its text."""
    lines = [re.split(r"\s{2,}", line.strip()) for line in table_text.splitlines()]
    headings = next(cells for cells in lines if cells[0] == "Name")
    rows = []
    for cells in lines:
        if len(cells) == len(headings) and cells != headings and not cells[0].startswith("--"):
            rows.append(dict(zip(headings, cells, strict=True)))
    return rows


# The profiler counts its prefixes for memory in powers of 1024.
UNITS = {"%": 0.01, "us": 1e-6, "ms": 1e-3, "s": 1, "b": 1, "kb": 2**10, "mb": 2**20, "gb": 2**30}


def number(cell):
    digits, unit = re.fullmatch(r"(-?[\d.]+) ?(\D*)", cell).groups()
    return float(digits) * UNITS.get(unit.lower(), 1)


def look_up(table_text, name, column):
    # On a GPU, a label has a second row, for the kernels under it. That row has no CPU time.
    return max(number(row[column]) for row in rows_of(table_text) if row["Name"] == name)


@step.figure
def sum_of_totals(output):
    return sum(number(row["CPU total %"]) for row in rows_of(output))


@step.figure
def sum_of_selves(output):
    return sum(number(row["Self CPU %"]) for row in rows_of(output))


@step.figure
def forward_share(output):
    return look_up(output, "forward", "CPU total %")


@step.figure
def largest_self(output):
    return max(number(row["Self CPU %"]) for row in rows_of(output))


@step.figure
def largest_total(output):
    return max(number(row["CPU total %"]) for row in rows_of(output))


@step.figure
def optimizer_share(output):
    return look_up(output, "optimizer", "CPU total %")


@step.figure
def linear_self(output):
    return look_up(output, "aten::linear", "Self CPU")


@step.figure
def linear_total(output):
    return look_up(output, "aten::linear", "CPU total")


# The schedule and the trace.


def train_step(model, optimizer, batch):
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss.item()


def load_batches(model, usual):
    """Twenty batches of about the usual size. Every run draws another one to be far larger."""
    sizes = [random.randint(usual // 2, usual) for _ in range(20)]
    sizes[random.randint(6, 9)] = random.randint(100 * usual, 200 * usual)
    weight = model[0].weight
    return [torch.randn(size, weight.shape[1], device=weight.device) for size in sizes]


loop = Experiment()


@loop.inputs
def network(width, rows, device):
    model = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    return model, optimizer, torch.randn(rows, width, device=device)


@loop.variant
def training():
    return train_step


@loop.output
def window(inputs, rows, path):
    model, optimizer, _ = inputs
    batches = load_batches(model, rows)  # There are 20.

    def save(profiler):
        profiler.export_chrome_trace(path)

    plan = schedule(skip_first=3, wait=2, warmup=1, active=4, repeat=1)
    with profile(schedule=plan, on_trace_ready=save, record_shapes=True) as profiler:
        for batch in batches:
            train_step(model, optimizer, batch)
            profiler.step()


@loop.output
def everything(inputs, rows, path):
    model, optimizer, _ = inputs
    batches = load_batches(model, rows)
    with profile(record_shapes=True) as profiler:
        for batch in batches:
            train_step(model, optimizer, batch)
    profiler.export_chrome_trace(path)


def events_in(file):
    return json.loads(gzip.decompress(file))["traceEvents"]


def steps_in(file):
    """The bar of each step on the host's track, by the step's number."""
    steps = {}
    for event in events_in(file):
        if event.get("cat") == "user_annotation" and event["name"].startswith("ProfilerStep#"):
            steps[int(event["name"].removeprefix("ProfilerStep#"))] = event
    return steps


def longest_of(steps):
    return max(steps, key=lambda index: steps[index]["dur"])


@loop.figure
def first_step(output):
    return min(steps_in(output))


@loop.figure
def last_step(output):
    return max(steps_in(output))


@loop.figure
def longest_step(output):
    return longest_of(steps_in(output))


@loop.figure
def longest_rows(output):
    steps = steps_in(output)
    start = steps[longest_of(steps)]["ts"]
    later = [event for event in events_in(output) if event["name"] == "aten::linear" and event["ts"] >= start]
    return min(later, key=lambda event: event["ts"])["args"]["Input Dims"][0][0]


@loop.figure
def longest_ratio(output):
    durations = [event["dur"] for event in steps_in(output).values()]
    return max(durations) / statistics.median_low(durations)


@loop.figure
def window_events(output):
    return len(events_in(output))


@loop.figure
def whole_events(output):
    return len(events_in(output))


@loop.figure
def whole_bytes(output):
    return len(gzip.decompress(output))


# Memory.


def batch_loss(model, batch):
    return model(batch).square().mean()


validation = Experiment()


@validation.inputs
def twelve_batches(rows, device):
    layers = []
    for _ in range(4):
        layers += [nn.Linear(256, 256), nn.ReLU()]
    batches = [torch.randn(rows, 256, device=device) for _ in range(12)]
    return nn.Sequential(*layers).to(device), batches


@validation.variant
def plain():
    def validate(model, batches):
        total = 0
        for batch in batches:
            total += batch_loss(model, batch)
        return total.item()

    return validate


@validation.variant
def detached():
    def validate(model, batches):
        total = 0
        for batch in batches:
            total += batch_loss(model, batch).detach()
        return total.item()

    return validate


@validation.variant
def no_grad():
    @torch.no_grad()
    def validate(model, batches):
        total = 0
        for batch in batches:
            total += batch_loss(model, batch)
        return total.item()

    return validate


@validation.output
def memory_table(call, device):
    with profile(profile_memory=True) as profiler:
        call()
    column = f"self_{device.type}_memory_usage"
    return profiler.key_averages().table(sort_by=column, row_limit=4, max_name_column_width=20)


@validation.output
def memory_events(call, path):
    with profile(profile_memory=True) as profiler:
        call()
    profiler.export_chrome_trace(path)
    events = json.loads(Path(path).read_text())["traceEvents"]
    changes = [event for event in events if event["name"] == "[memory]"]
    changes.sort(key=lambda event: event["ts"])
    lines = []
    for event in changes[:9]:
        lines.append(f"ts {event['ts']:.1f}   Bytes {event['args']['Bytes']:>10}")
    return "\n".join(lines)


@validation.output
def snapshot(call, path):
    torch.cuda.memory._record_memory_history(max_entries=1000, stacks="python")
    try:
        call()
        torch.cuda.memory._dump_snapshot(path)
    finally:
        torch.cuda.memory._record_memory_history(enabled=None)  # Stop recording.


@validation.figure
def matmul_results(output, device):
    return look_up(output, "aten::addmm", f"Self {device.type.upper()} Mem")


@validation.figure
def listed_peak(output):
    held = peak = 0
    for line in output.splitlines():
        held += int(line.split()[-1])
        peak = max(peak, held)
    return peak


@validation.figure
def listed_end(output):
    return sum(int(line.split()[-1]) for line in output.splitlines())


@validation.figure
def listed_allocations(output):
    return sum(max(0, int(line.split()[-1])) for line in output.splitlines())


# The compiler's logs.


def standardise(x):
    centred = x - x.mean()
    return centred / (centred.abs().max() + 1e-6)


def standardise_with_if(x):
    centred = x - x.mean()
    if centred.abs().max() > 0:
        centred = centred / centred.abs().max()
    return centred


def on_every_input(function, **options):
    torch.compiler.reset()  # Forget all earlier compilations.
    # This backend traces and checks its guards as usual. It generates no kernels, and so is quick.
    compiled = torch.compile(function, backend="eager", **options)
    return lambda *vectors: [compiled(x) for x in vectors]


lengths = Experiment()


@lengths.inputs
def six_vectors(device):
    return tuple(torch.randn(length, device=device) for length in (40, 72, 55, 1, 96, 13))


@lengths.variant
def usual():
    return on_every_input(standardise)


@lengths.variant
def static():
    return on_every_input(standardise, dynamic=False)


@lengths.variant
def branching():
    return on_every_input(standardise_with_if)


@lengths.output
def log(call):
    torch.compiler.reset()
    printed = io.StringIO()
    try:
        with contextlib.redirect_stderr(printed):
            # This does what TORCH_LOGS=recompiles,graph_breaks does in the shell.
            torch._logging.set_logs(recompiles=True, graph_breaks=True)
            call()
    finally:
        torch._logging.set_logs()
    # The lab's text says that these are removed. The traceback is mostly of the site's own code.
    text = re.sub(r"(?m)^\w\d{4} .*?\.py:\d+\] ", "", printed.getvalue())
    return re.sub(r".*User code traceback:\n(.*__graph_breaks\](  .*| ?)\n)*", "", text)


@lengths.figure
def recompilations(output):
    return output.count("Recompiling function")


@lengths.figure
def breaks_logged(output):
    return output.count("Graph Break Reason")


# The mystery's cases. In each, somebody has added code that watches a model.


scores = Experiment()


@scores.inputs
def examples(device):
    return torch.randn(128, 16, device=device), torch.randn(16, 16, device=device)


@scores.variant
def one_by_one():
    def run(x, weight):
        log = []
        for row in (x @ weight).relu():
            with record_function("log"):
                log.append(row.max().item())
        return log

    return run


@scores.variant
def unlabelled():
    return lambda x, weight: [row.max().item() for row in (x @ weight).relu()]


@scores.variant
def in_place():
    def run(x, weight):
        log = []
        for row in (x @ weight).relu_():
            with record_function("log"):
                log.append(row.max().item())
        return log

    return run


@scores.variant
def all_at_once():
    def run(x, weight):
        y = (x @ weight).relu()
        with record_function("log"):
            return y.amax(dim=1).tolist()

    return run


health = Experiment()


@health.inputs
def activations(device):
    sequences = 128 if device.type == "cuda" else 32
    return (torch.randn(sequences, 512, 1024, device=device),)  # [sequence, token, feature]


def largest_values(x):
    return x.amax(dim=2), x.amax(dim=(1, 2)), x.amax()


@health.variant
def three_passes():
    def run(x):
        with record_function("health"):
            return largest_values(x)

    return run


@health.variant
def no_label():
    return largest_values


@health.variant
def no_autograd():
    return torch.inference_mode()(largest_values)


@health.variant
def one_pass():
    def run(x):
        with record_function("health"):
            of_tokens = x.amax(dim=2)
            return of_tokens, of_tokens.amax(dim=1), of_tokens.amax()

    return run
