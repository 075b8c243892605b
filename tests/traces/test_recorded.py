"""Real traces: recorded here on the CPU, and those that we recorded on an H100 beside the counter."""

import gzip
import json
import time

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.profiler import profile, schedule
from torch.utils.data import DataLoader, Dataset

import brrrlab
from brrrlab.engine import counting
from tests import saved_evidence
from tests.made_traces import H100, Made

pytestmark = pytest.mark.filterwarnings("ignore:.*[Pp]rofiler")
X, W = torch.rand(64, 96), torch.rand(96, 32)
IMAGES, HEADS = torch.rand(2, 6, 17, 20), torch.rand(2, 4, 48, 16)
ROWS, BIAS, OTHER, FILTERS = torch.arange(10), torch.rand(32), torch.rand(64, 96), torch.rand(6, 3, 3, 3)
KEYS, VALUES = torch.rand(2, 4, 24, 16), torch.rand(2, 4, 24, 16)


def traced(call, folder):
    with profile(record_shapes=True) as profiler:
        call()
    profiler.export_chrome_trace(str(folder / "trace.json"))
    return brrrlab.read_trace(folder / "trace.json").report


@pytest.mark.parametrize(
    "call",
    [
        lambda: X @ W,
        lambda: F.linear(X, W.T, BIAS),
        lambda: HEADS @ KEYS.mT,
        lambda: F.conv2d(IMAGES, FILTERS, stride=2, padding=1, dilation=(1, 2), groups=2),
        lambda: F.conv_transpose2d(IMAGES, FILTERS, stride=2, output_padding=1),
        lambda: F.scaled_dot_product_attention(HEADS, KEYS, VALUES),
        lambda: F.gelu(X * OTHER + X[0]),
        lambda: (X > OTHER, X.half(), X.T.contiguous(), X**2),
        lambda: (X.sum(1), X.mean(), X.softmax(-1)),
        lambda: (
            F.embedding(ROWS, X),
            torch.cat([X, OTHER]),
            F.max_pool2d(IMAGES.requires_grad_(False), 3, 2),
        ),
        torch.autocast("cpu", torch.bfloat16)(lambda: torch.addmm(BIAS, X, W)),
    ],
    ids=range(11),
)
def test_shapes_give_what_the_counter_counts(call, tmp_path):
    report, count = traced(call, tmp_path), counting.count(call)
    assert (report.matmul_flops, report.flops) == (count.matmul_flops, count.flops)
    assert report.bytes == pytest.approx(
        count.bytes, rel=0.03
    )  # Attention also writes a number for each row.


def test_a_slice_that_is_assigned_to_itself_moves_nothing(tmp_path):
    x, y = torch.zeros(2049, 8192), torch.zeros(2048, 8192)

    def update():
        x[1:] += y

    assert traced(update, tmp_path).bytes == 3 * y.nbytes


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("gelu_by_hand", "fusable_chain"),
        ("tf32_off", "tensor_cores_unused"),
        ("odd_vocabulary", "misaligned"),
        ("sdpa_three_dims", "attention"),
        ("item_each_step", "synchronisation"),
        ("adam_one_by_one", "unfused_optimizer"),
        ("offload_pageable", "pageable_transfer"),
        ("noise_made_on_cpu", "cpu_work"),
        ("numpy_between_steps", "python_work"),
        ("numpy_table_float64", "float64"),
        ("conv_channels_first", "channels_first"),
        ("model_loader_bound", "data_loader"),
    ],
)
def test_an_h100s_trace_alone_shows_the_cause(name, kind, tmp_path):
    path = saved_evidence.FOLDER / f"{name}.json.gz"
    made = Made(H100)
    for event in json.loads(gzip.decompress(path.read_bytes()))["events"]:
        is_the_window = event["name"] == "brrrlab: call"
        made.events.append(event | {"pid": 0} | ({"name": "ProfilerStep#1"} if is_the_window else {}))
    report = brrrlab.read_trace(made.save(tmp_path / "trace.json")).report
    assert kind in [finding.kind for finding in report.findings[:2]]
    # These traces lack the argument that tells which gradients a convolution needs.
    assert report.matmul_flops == pytest.approx(saved_evidence.load(path).count.matmul_flops, rel=0.03)


class Slow(Dataset):
    def __len__(self):
        return 24

    def __getitem__(self, index):
        time.sleep(0.01)
        return X[index]


def take_a_step(model, optimizer, batch):
    model(batch).sum().backward()
    optimizer.step()


def test_a_training_loop_with_stacks_gets_steps_phases_functions_and_modules(tmp_path):
    model = nn.Sequential(nn.Linear(96, 8), nn.ReLU())
    optimizer = torch.optim.SGD(model.parameters())
    handler = torch.profiler.tensorboard_trace_handler(str(tmp_path), use_gzip=True)
    options = {"record_shapes": True, "with_stack": True, "profile_memory": True, "on_trace_ready": handler}
    with profile(schedule=schedule(wait=0, warmup=1, active=4, repeat=1), **options) as profiler:
        for batch in DataLoader(Slow(), 4):
            take_a_step(model, optimizer, batch)
            profiler.step()

    report = brrrlab.read_trace(tmp_path).report
    assert report.trace.step_count == 4 and report.findings[0].kind == "data_loader"
    assert report.phases["data"] >= 0.04 and all(report.phases.values()) and report.peak_bytes
    assert sum(report.phases.values()) == pytest.approx(report.wall_s)
    step = next(line for line in report.lines if line.code == "take_a_step")
    assert step.line == take_a_step.__code__.co_firstlineno and step.file.endswith("test_recorded.py")
    linear = next(module for module in report.modules if module.kind == "Linear")
    assert linear.backward_s and linear.flops >= 2 * 2 * 4 * 96 * 8 and linear.parent == "Sequential_0"
    assert "read as a CPU's" in " ".join(report.trace.limits)
