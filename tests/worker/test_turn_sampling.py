"""A long loop over one module is sampled. Its estimates must be close, and an uneven loop not be sampled.

The limits are shrunk, so that some hundreds of operators are very many.
"""

import itertools
import random
import time
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.utils._python_dispatch import _get_current_dispatch_mode
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

from brrrlab.engine import counting, diagnosis, instruments
from brrrlab.engine.counting import turn_sampling, turns
from brrrlab.engine.sites import Locator
from brrrlab.measurement import report_text
from brrrlab.measurement.operators import Op
from brrrlab.measurement.report import Report
from tests.worker.test_outline import DEVICE

TOKENS = 90
WIDTH = 64
BIG = torch.rand(384, 384)


class Clock:
    """By this, every turn takes a second, and any pause that it is told of. Real ones this brief vary."""

    now_s = 0

    def read_s(self):
        self.now_s += 1
        return self.now_s

    def pause(self, time_s):
        self.now_s += time_s


CLOCK = Clock()


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(turn_sampling, "FEWEST_OPERATORS", 3)
    monkeypatch.setattr(turn_sampling, "FEWEST_COUNTED", 50)
    monkeypatch.setattr(turn_sampling, "_clock_s", CLOCK.read_s)


@pytest.fixture(autouse=True)
def one_thread():
    """On a busy machine, an operator can wait milliseconds for its second thread."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


class Decoder(nn.Module):
    """Attends to a cache that its arguments do not show. `extra` is called with the number of the turn."""

    def __init__(self, extra=lambda turn: None):
        super().__init__()
        self.key, self.out = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.extra = extra

    def forward(self, x, cache):
        cache["keys"] = torch.cat([cache["keys"], self.key(x)])
        self.extra(cache["turn"])
        cache["turn"] += 1
        return self.out((x[-1:] @ cache["keys"].T).softmax(-1) @ cache["keys"]).tanh()


def generate(model, tokens=TOKENS, between=lambda: None):
    x, cache = torch.ones(200, WIDTH), {"keys": torch.ones(0, WIDTH), "turn": 0}
    results = []
    with torch.no_grad():
        for _ in range(tokens):
            x = model(x, cache=cache)
            results.append(x)
            x.sum().item()
            between()
    return results


def count_of(call, model, may_sample=True):
    locator = Locator({__file__: "program.py"})
    locator.name_modules([model])
    return counting.count_or_skim(lambda: call(model), locator, 10**6, may_sample), locator


def evidence_of(call, model, may_sample=True, wall_s=0.1):
    call(model)
    count, locator = count_of(call, model, may_sample)
    return instruments.gather(lambda: call(model), DEVICE, wall_s, count, locator)


def two_prompts(model):
    return generate(model, 50), generate(model, 40)


@pytest.mark.slow
@pytest.mark.parametrize("call", [generate, two_prompts])
def test_a_sampled_loop_has_nearly_the_counts_of_a_full_trace(call):
    model = Decoder()
    evidence = evidence_of(call, model)
    sampled, full = (
        diagnosis.diagnose(evidence),
        diagnosis.diagnose(evidence_of(call, model, may_sample=False)),
    )
    assert (sampled.sampled_module, full.sampled_module) == ("Decoder", "")
    assert sampled.launches == full.launches and sampled.untraced_operators > full.launches / 2
    assert (sampled.flops, sampled.bytes) == pytest.approx((full.flops, full.bytes), rel=0.01)
    for report in (sampled, full):
        report.modules.sort(key=lambda module: module.name)
    assert [module.flops for module in sampled.modules[1:]] == [module.flops for module in full.modules[1:]]
    assert sum(sampled.phases.values()) == pytest.approx(sampled.wall_s)
    # The profiler really was off, and what it did record is exactly what is listed.
    assert [id(span.op) for span in evidence.trace.host if span.op] == [id(op) for op in evidence.count.ops]
    assert not any(span.name.startswith("brrrlab") for span in evidence.trace.host)


def test_the_counter_is_off_in_the_turns_that_it_leaves_out():
    modes = []
    count, _ = count_of(generate, Decoder(lambda turn: modes.append(_get_current_dispatch_mode())))
    assert [mode is not None for mode in modes] == [weight > 0 for weight in count.turns.weights]
    assert sum(count.turns.weights) == TOKENS and count.turns.weights[:3] == [1, 1, 1]


def test_the_report_says_what_is_estimated_and_its_timeline_covers_the_call():
    evidence = evidence_of(generate, Decoder())
    report = Report.model_validate_json(diagnosis.diagnose(evidence).model_dump_json())
    left_out = evidence.count.turns.weights.count(0)
    [note] = [note for note in report.notes if "FLOPs, bytes, other times" in note]
    assert note.startswith(f"Only {TOKENS - left_out} of the {TOKENS} calls of Decoder were counted")
    assert note in report_text.describe(report, DEVICE)
    names = [report.timeline.names[bar.name] for bar in report.timeline.spans]
    untraced = [int(name.split()[2]) for name in names if name.startswith("not traced")]
    assert sum(untraced) == report.untraced_operators == left_out * evidence.count.turns.operators[-1]
    assert "TRACE_ALL = True" in note


def test_results_that_are_kept_count_as_memory():
    class Wide(nn.Module):
        def forward(self, x):
            return (x + 1).cos().expand(1000, -1).contiguous()

    def call(model):
        with torch.no_grad():
            return [model(BIG[0]) for _ in range(200)]

    count, _ = count_of(call, Wide())
    peak_bytes = max(op.held_bytes for op in count.ops)
    assert count.turns and peak_bytes == pytest.approx(200 * 1000 * BIG[0].nbytes, rel=0.001)


def test_what_an_uncounted_turn_made_does_not_pass_for_an_older_tensor():
    model = Decoder()
    count, _ = count_of(generate, model)
    known = {parameter.untyped_storage().data_ptr() for parameter in model.parameters()}
    for op in count.ops:
        assert {read.storage for read in op.reads} <= known
        known.update(write.storage for write in op.writes)
    # The first operator after each gap reads what the gap's last turn made.
    gaps = [pair for pair in itertools.pairwise(count.turns.weights) if pair[0] and not pair[1]]
    assert sum(not op.reads for op in count.ops if op.name == "aten::sum") == len(gaps)


UNEVEN = {
    "other operators now and then": lambda turn: BIG[0].cos() if turn % 7 == 0 else None,
    "other sizes in every other turn": lambda turn: BIG[: 384 if turn % 2 else 1].cos(),
    "other operators from some time on": lambda turn: BIG[0].cos() if turn > 50 else None,
    "far more work from some time on": lambda turn: BIG[: 384 if turn > 50 else 1].cos(),
    "one slow turn": lambda turn: CLOCK.pause(10 * (turn == 60)),
}


@pytest.mark.parametrize("extra", UNEVEN.values(), ids=UNEVEN)
def test_an_uneven_loop_is_counted_exactly(extra):
    model = Decoder(extra)
    count, full = count_of(generate, model)[0], count_of(generate, model, may_sample=False)[0]
    assert count.turns is None and count.flops == full.flops


@pytest.mark.parametrize("figure", ["time_s", "allocated_bytes"])
@pytest.mark.parametrize(
    ("cost_of", "is_steady"),
    [
        (lambda turn: 100 + 5 * turn, True),
        (lambda turn: 200 if turn == 50 else 100, True),
        (lambda turn: 200 if turn % 7 == 0 else 100, False),
        (lambda turn: 1000 if turn == 50 else 100, False),
    ],
    ids=["growing", "one interruption", "more now and then", "far more once"],
)
def test_work_that_no_sample_met_shows_in_what_the_turns_cost(figure, cost_of, is_steady):
    loop = turns.Loop()
    for number in range(TOKENS):
        setattr(loop.add(turns.Outline.of([], lead_in=[])), figure, cost_of(number))
    assert loop.is_steady() == is_steady


def test_a_turn_with_other_arguments_is_a_sample_of_its_own():
    class Scaler(nn.Module):
        def forward(self, x, *, refine):
            return (BIG.sum() if refine else 1) * x.cos().sin()

    def call(model):
        with torch.no_grad():
            for turn in range(200):
                model(BIG[: 100 if turn == 120 else 1], refine=turn == 150)

    count, full = count_of(call, Scaler())[0], count_of(call, Scaler(), may_sample=False)[0]
    assert count.turns.weights[120] == count.turns.weights[150] == 1
    assert (count.flops, count.bytes) == (full.flops, full.bytes)


def test_a_rare_operator_between_two_calls_of_the_module_is_counted_itself():
    def call(model):
        numbers = itertools.count()
        generate(model, between=lambda: BIG @ BIG if next(numbers) == 60 else None)

    count, _ = count_of(call, Decoder())
    assert count.turns and [op.calls for op in count.ops if op.matmul_flops == 2 * 384**3] == [1]


def test_a_rare_pause_between_two_calls_of_the_module_is_not_missed():
    def call(model):
        numbers = itertools.count()
        generate(model, between=lambda: CLOCK.pause(10 * (next(numbers) == 60)))

    assert count_of(call, Decoder())[0].turns is None


def test_one_interruption_does_not_keep_a_loop_from_being_sampled():
    pauses_s = iter([10, 0])
    assert count_of(generate, Decoder(lambda turn: turn == 60 and CLOCK.pause(next(pauses_s))))[0].turns


def with_a_backward_pass(model):
    for _ in range(TOKENS):
        model(BIG[:1, :WIDTH], {"keys": BIG[:8, :WIDTH], "turn": 0}).sum().backward()


def under_a_mode_of_the_users(model):
    with FlopCounterMode(display=False):
        generate(model)


def with_checkpoints(model):
    x = BIG[:1, :WIDTH].clone().requires_grad_()
    for _ in range(20):
        x = checkpoint(lambda x: model(x, {"keys": BIG[:8, :WIDTH], "turn": 0}), x, use_reentrant=True)
    x.sum().backward()


@torch.no_grad()
def under_vmap(model):
    for _ in range(20):
        torch.vmap(lambda x: model(x, {"keys": BIG[:8, :WIDTH], "turn": 0}))(BIG[:2, None, :WIDTH])


def mostly_outside_the_module(model):
    generate(model, between=lambda: [BIG[0].cos() for _ in range(10)])


@pytest.mark.parametrize(
    "call",
    [
        with_a_backward_pass,
        with_checkpoints,
        under_vmap,
        under_a_mode_of_the_users,
        mostly_outside_the_module,
    ],
)
def test_some_loops_are_not_sampled(call):
    assert count_of(call, Decoder())[0].turns is None


def test_nothing_is_put_around_modules_unless_sampling_is_allowed():
    seen = set()
    model = Decoder(lambda turn: seen.add(nn.Module._call_impl))
    count = counting.count_or_skim(lambda: generate(model), Locator({}), most_in_full=200)
    assert seen == {nn.Module._call_impl} and count.turns is None


@pytest.mark.slow
@pytest.mark.parametrize("place", ["inside", "at the end", "between"])
def test_python_in_each_turn_stands_for_that_of_every_turn(place):
    def pause(*_):
        time.sleep(0.003)

    model = Decoder(pause) if place == "inside" else Decoder()
    if place == "at the end":
        model.register_forward_hook(pause)
    call = partial(generate, between=pause) if place == "between" else generate
    evidence = evidence_of(call, model, wall_s=0.3)
    report = diagnosis.diagnose(evidence)
    first = report.findings[0]
    assert report.sampled_module and (first.kind, first.line) == (
        "python_work",
        pause.__code__.co_firstlineno + 1,
    )
    assert evidence.trace.sampling.whole_s(0, evidence.trace.duration_s) > TOKENS * 0.003


@pytest.mark.slow
def test_a_cache_that_grows_by_cat_is_found_though_the_loop_is_sampled():
    class Recorder(nn.Module):
        def forward(self, x, kept):
            kept[0] = torch.cat([kept[0], x.cos().sin()])

    @torch.no_grad()
    def call(model):
        kept = [BIG.repeat(4, 1)]
        for _ in range(200):
            model(BIG[:1], kept)

    evidence = evidence_of(call, Recorder())
    evidence.wall_s = sum(span.op.calls * span.duration_s for span in evidence.trace.host if span.op)
    report = diagnosis.diagnose(evidence)
    [found] = [found for found in report.findings if found.kind == "growing_cat"]
    assert report.sampled_module and found.turns == 199


@pytest.mark.slow
def test_decoding_without_a_cache_is_found_though_the_loop_is_sampled():
    @torch.no_grad()
    def call(model):
        tokens = BIG[:100]
        for _ in range(TOKENS):
            tokens = torch.cat([tokens, model(tokens)[-1:]])

    layers = [layer for _ in range(3) for layer in (nn.Linear(384, 384), nn.Tanh())]
    evidence = evidence_of(call, nn.Sequential(*layers))
    evidence.wall_s = sum(span.op.calls * span.duration_s for span in evidence.trace.host if span.op)
    report = diagnosis.diagnose(evidence)
    [found] = [found for found in report.findings if found.kind == "recomputed_prefix"]
    assert report.sampled_module and found.turns == TOKENS


@pytest.mark.parametrize("change", [-10, 10])
def test_a_call_with_another_number_of_turns_is_traced_in_full(change):
    tokens = itertools.chain([TOKENS, TOKENS], itertools.repeat(TOKENS + change))
    evidence = evidence_of(lambda model: generate(model, next(tokens)), Decoder())
    assert evidence.count.turns is None and not evidence.trace.sampling.untraced
    assert sum(op.name == "aten::tanh" for op in evidence.count.ops) == TOKENS + change


def test_a_length_that_is_drawn_at_random_is_the_same_when_counted_and_traced():
    def call(model):
        generate(model, 50 + random.randrange(30) + int(torch.randint(30, ())))

    assert evidence_of(call, Decoder()).count.turns


def test_an_error_in_an_uncounted_turn_leaves_pytorch_as_it_was():
    original = nn.Module._call_impl
    with pytest.raises(ZeroDivisionError):
        count_of(generate, Decoder(lambda turn: 1 / (turn - 60)))
    assert _get_current_dispatch_mode() is None and nn.Module._call_impl is original


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 150)), min_size=1, max_size=4), st.integers(0, 9))
def test_every_turn_is_stood_for_once_and_steady_growth_is_exact_up_to_the_last_sample(runs, growth):
    loop = turns.Loop()
    for size, length in runs:
        for _ in range(length):
            turn = loop.add(turns.Outline.of([torch.empty(size)], lead_in=[]))
            turn.ops = [Op("aten::mm", "matmul", matmul_flops=1000 * size + growth * len(loop.turns))]
    while not loop.turns[-1].is_sample:
        loop.turns.pop()
    exact = sum(turn.ops[0].flops for turn in loop.turns)
    loop.share_out()
    assert sum(turn.weight for turn in loop.turns) == len(loop.turns)
    if len({turn.run for turn in loop.turns}) == 1:
        assert sum(turn.ops[0].calls * turn.ops[0].flops for turn in loop.turns if turn.weight) == exact
