"""Findings that follow from which operator fed which, and the likenesses that must get none.

Each program is really counted. Its times are made up from the count, so that no test depends on a clock.
"""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention.flex_attention import flex_attention

from brrrlab.engine import counting
from brrrlab.engine.counting import inspection
from brrrlab.engine.sites import Locator
from brrrlab.measurement import dataflow, findings
from brrrlab.measurement.ledger import Entry, Ledger, Program

CEILINGS = {"memory": 1e12, "matmul_fp32": 1e13}
WASTE = {"repeated_work", "recomputed_prefix", "unbatched", "matmul_order", "mostly_zeros"}
WASTE |= {"unused_result", "unused_gradients", "padding", "ignored_labels", "constant_work"}
X, W, V = torch.rand(256, 256), torch.rand(256, 256), torch.rand(256, 256)
ROWS, THIN, IDS = torch.rand(8, 256), torch.rand(256, 4), torch.arange(256)
LAYERS, VOCABULARY = torch.rand(6, 256, 256), torch.rand(256, 2048)
SPARSE, WIDE = (torch.rand(64, 2048) < 0.002).float(), VOCABULARY.T


def findings_of(call, untraced=0):
    call()
    ops = counting.count(call, Locator({__file__: "test.py"})).ops
    entries = []
    for op in ops[untraced:]:
        op.on_gpu = True
        compute_s, memory_s = op.matmul_flops / CEILINGS["matmul_fp32"], op.bytes / CEILINGS["memory"]
        time_s = max(compute_s, memory_s)
        regime = "compute" if compute_s > memory_s else "bandwidth"
        is_one_hot = op.plain_name == "scatter" and op.dtype == "int64"
        within = ("aten::one_hot",) if is_one_hot else ()  # As a trace would show.
        entries.append(Entry("operator", op, op.site, time_s, floor_s=time_s, regime=regime, within=within))
    dataflow.link(entries)
    wall_s = sum(entry.busy_s for entry in entries)
    lacks = frozenset() if dataflow.has_every_link(entries, ops) else frozenset({"every_link"})
    ledger = Ledger(entries, wall_s, True, CEILINGS, 1, Program(), lacks=lacks)
    return findings.find_all(ledger)


def waste_in(call, untraced=0):
    return {finding.kind for finding in findings_of(call, untraced)} & WASTE


def projects_each_step():
    state = ROWS
    for _ in range(5):
        state = state @ (X @ W).relu()
    return state


def projects_what_has_changed():
    state, memory = ROWS, X.clone()
    for step in range(5):
        memory.mul_(step)
        state = state @ (memory @ W).relu()
    return state


def projects_each_slice():
    state = ROWS
    for index in range(5):
        state = state @ (LAYERS[index] @ W).relu()
    return state


TOWER = nn.TransformerEncoderLayer(256, 4, 256, batch_first=True).eval()
WORDS = torch.rand(4, 64, 256)


@torch.no_grad()
def encodes_each_step(prepare=lambda step: WORDS):
    state = ROWS
    for step in range(5):
        state = state @ F.normalize(TOWER(prepare(step)).flatten(0, 1))
    return state


def overwrites_a_part(step):
    words = WORDS.clone()
    words[0].fill_(step)
    words[1].fill_(1)  # The last write is the same in every turn, and the tensor is not.
    return words


def scatters_into(step):
    return (WORDS + step).scatter_(0, torch.zeros(4, 64, 256, dtype=torch.long), 1)


def adapter(rows=8, trains_weight=False, between=lambda merged: merged, uses=1):
    weight = nn.Parameter(torch.rand(256, 256), requires_grad=trains_weight)
    up, down = nn.Parameter(torch.rand(256, 4)), nn.Parameter(torch.rand(4, 256))
    x = torch.rand(rows, 256)

    def step():
        merged = between(weight + 2 * (up @ down))
        sum(F.linear(x + use, merged).sum() for use in range(uses)).backward()

    return step


def repeats_to_be_timed():
    return sum((X @ W).square().mean() for _ in range(5))


def decodes_it_all_again():
    sequence = X
    for _ in range(6):
        sequence = torch.cat([sequence, (sequence @ W).tanh()[-1:]])
    return sequence


def recurs():
    state = ROWS[0]
    for _ in range(8):
        state = (W @ state).tanh()
    return state


def recurs_through_python():
    index = 0
    for _ in range(8):
        index = (W @ X[index]).argmax().item()


def training(frozen=False, trains_all=False, steps=True):
    body = nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 256)).requires_grad_(not frozen)
    head = nn.Linear(256, 8)
    optimiser = torch.optim.SGD([*head.parameters(), *(body.parameters() if trains_all else [])], lr=1e-6)

    def step():
        head(body(X)).sum().backward()
        if steps:
            optimiser.step()
            optimiser.zero_grad()

    return step


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (projects_each_step, "repeated_work"),
        (encodes_each_step, "repeated_work"),
        (lambda: encodes_each_step(lambda step: WORDS[:, :] * 2), "repeated_work"),
        (adapter(), "matmul_order"),
        (lambda: F.linear(ROWS, torch.addmm(W, THIN, THIN.T)), "matmul_order"),
        (lambda: torch.zeros(256, 256).scatter_(1, IDS[:, None], 1) @ W, "mostly_zeros"),
        (lambda: (X * (IDS % 8 == 0)[:, None]) @ W, "mostly_zeros"),
        (lambda: W @ (X * (IDS % 8 == 0)), "mostly_zeros"),
        (lambda: SPARSE @ WIDE, "mostly_zeros"),
        (decodes_it_all_again, "recomputed_prefix"),
        (lambda: [W @ row for row in ROWS], "unbatched"),
        (lambda: X @ W @ THIN, "matmul_order"),
        (lambda: X @ W @ ROWS[0], "matmul_order"),
        (lambda: ROWS @ (THIN @ THIN.T).T, "matmul_order"),
        (lambda: torch.diag(ROWS[0]) @ X, "mostly_zeros"),
        (lambda: F.one_hot(IDS, 256).float() @ W, "mostly_zeros"),
        (lambda: torch.diag(X @ W), "unused_result"),
        (lambda: F.cross_entropy(X @ VOCABULARY, IDS.masked_fill(IDS > 31, -100)), "ignored_labels"),
        (training(), "unused_gradients"),
    ],
)
def test_wasted_work_is_named(call, kind):
    assert waste_in(call) == {kind}


@pytest.mark.parametrize(
    "call",
    [
        projects_what_has_changed,
        projects_each_slice,
        lambda: encodes_each_step(lambda step: WORDS * (step / 7)),
        lambda: encodes_each_step(lambda step: LAYERS[step].view(4, 64, 256)),
        lambda: encodes_each_step(lambda step: WORDS + torch.rand(256)),
        lambda: encodes_each_step(overwrites_a_part),
        lambda: encodes_each_step(scatters_into),
        adapter(rows=4096),
        adapter(between=torch.tanh),
        adapter(uses=2),
        lambda: (X - 0.9).relu() @ W,
        lambda: torch.zeros(256, 256) @ W,
        lambda: X.tril() @ W,
        repeats_to_be_timed,
        recurs,
        recurs_through_python,
        lambda: [X[:rows] @ W for rows in range(200, 250, 10)],
        lambda: [layer @ ROWS[0] for layer in LAYERS],
        lambda: X @ (W @ THIN),
        lambda: X @ W @ V,
        lambda: (X @ W).relu() @ THIN,
        lambda: W @ torch.diag(X),
        lambda: F.cross_entropy(X @ VOCABULARY, IDS),
        training(frozen=True),
        training(trains_all=True),
        training(steps=False),
    ],
)
def test_needed_work_is_not(call):
    assert waste_in(call) == set()


def test_a_weight_that_is_trained_keeps_its_gradient():
    def stake_s(call):
        return next(finding.time_s for finding in findings_of(call) if finding.kind == "matmul_order")

    assert stake_s(adapter(trains_weight=True)) < stake_s(adapter())


def test_a_look_at_values_leaves_the_users_random_numbers_alone():
    before = torch.get_rng_state()
    [product] = counting.count(lambda: SPARSE @ WIDE, Locator({})).ops
    assert product.zeros.share == pytest.approx(0.998, abs=0.001)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_long_call_gets_few_looks_at_values(monkeypatch):
    monkeypatch.setattr(inspection, "LOOKS_PER_DOUBLING", 2)
    ops = counting.count(lambda: [SPARSE @ WIDE for _ in range(12)], Locator({})).ops
    assert [bool(op.zeros) for op in ops] == 6 * [True] + 6 * [False]


SHARED_BY_PAIRS = LAYERS[:3].repeat_interleave(2, 0)
WITHIN_PAIRS, ACROSS_PAIRS = torch.tensor([1, 1, 2, 2, 5, 4]), torch.tensor([1, 2, 3, 4, 5, 0])


@pytest.mark.parametrize(
    ("cache", "orders", "is_needless"),
    [
        (SHARED_BY_PAIRS, [WITHIN_PAIRS, WITHIN_PAIRS], True),
        (SHARED_BY_PAIRS, [WITHIN_PAIRS, ACROSS_PAIRS], False),
        (LAYERS, [WITHIN_PAIRS], False),
        (torch.zeros_like(LAYERS), [WITHIN_PAIRS], False),
    ],
)
def test_a_gather_is_needless_only_if_it_never_changes_a_thing(cache, orders, is_needless):
    found = findings_of(lambda: [cache[order].sum() for order in orders])
    assert ("needless_copy" in [finding.kind for finding in found]) == is_needless


def test_a_growing_cache_is_not_blamed_for_the_one_turn_that_kept_its_order():
    turns = [(SHARED_BY_PAIRS[:, :200], WITHIN_PAIRS), (SHARED_BY_PAIRS, ACROSS_PAIRS)]
    found = findings_of(lambda: [cache[order].sum() for cache, order in turns])
    assert "needless_copy" not in [finding.kind for finding in found]


def test_a_cast_within_a_formula_is_left_to_fusion():
    levels = X.to(torch.uint8)
    assert [finding.kind for finding in findings_of(lambda: (levels.float() - 8) * 2)] == ["fusable_chain"]


def test_nothing_is_called_unused_while_a_link_may_be_missing():
    assert waste_in(training(), untraced=1) == set()


TEXT = torch.arange(1, 4 * 64 + 1).view(4, 64)
LENGTHS = torch.tensor([[8], [16], [16], [24]])
PADDED = TEXT * (torch.arange(64) < LENGTHS)


@pytest.mark.parametrize(
    ("ids", "vocabulary", "share"),
    [
        (PADDED, 300, 0.75),
        (PADDED.flip(1), 300, 0.75),
        (TEXT.masked_fill(PADDED == 0, 299), 300, 0.75),
        (TEXT * (torch.arange(1, 65) % 2), 300, 1 / 64),  # A common token is no padding.
        (torch.ones_like(TEXT), 300, 0),
        ((PADDED > 0).long(), 2, 0),  # Segment ids.
        (PADDED.flatten(), 300, 0),
    ],
)
def test_padding_is_a_run_of_one_id_at_the_edge_of_a_row(ids, vocabulary, share):
    table = torch.rand(vocabulary, 256)
    [lookup] = counting.count(lambda: F.embedding(ids, table), Locator({})).ops
    assert lookup.padding_share == share
    assert waste_in(lambda: F.embedding(ids, table) @ W) == ({"padding"} if share > 0.5 else set())


class Normed(nn.Module):
    """Its weight is put together in each forward pass."""

    def __init__(self, prepare):
        super().__init__()
        self.weight, self.prepare = nn.Parameter(torch.rand(256, 256)), prepare

    def forward(self, x):
        return x @ self.prepare(self.weight, x)


def updates_in_place(weight, _):
    return weight.mul_(0.9).tanh()


@pytest.mark.parametrize(
    ("prepare", "is_constant"),
    [
        (lambda weight, _: weight / weight.norm(dim=0), True),
        (lambda weight, _: (weight.T @ weight).tanh(), True),
        (lambda weight, x: weight * x[0], False),
        (lambda weight, _: weight * X, False),  # Only a parameter is known to outlast the call unchanged.
        (lambda weight, _: F.dropout(weight), False),
        (updates_in_place, False),
    ],
)
def test_work_on_the_weights_alone_is_constant(prepare, is_constant):
    model = Normed(prepare)
    assert waste_in(torch.no_grad()(lambda: model(ROWS))) == ({"constant_work"} if is_constant else set())


def test_work_on_the_weights_is_not_constant_in_training_or_if_it_is_the_result():
    model = Normed(lambda weight, _: weight / weight.norm(dim=0))
    assert "constant_work" not in waste_in(lambda: model(ROWS).sum().backward())
    assert not waste_in(torch.no_grad()(lambda: (model.weight * model.weight).sum()))


BODY, HEAD, SMALL_HEAD = nn.Linear(256, 256), nn.Linear(256, 2048), nn.Linear(256, 4)


def uses_only_the_hidden_state():
    hidden = BODY(X)
    HEAD(hidden)
    return SMALL_HEAD(hidden)


def returns_both_heads():
    hidden = BODY(X)
    return HEAD(hidden), SMALL_HEAD(hidden)


def times_both_heads():
    hidden = BODY(X)
    HEAD(hidden)
    SMALL_HEAD(hidden)


@pytest.mark.parametrize(
    ("call", "is_unused"),
    [(uses_only_the_hidden_state, True), (returns_both_heads, False), (times_both_heads, False)],
)
def test_a_head_that_nothing_reads_is_unused_only_beside_one_that_is_used(call, is_unused):
    assert ("unused_result" in waste_in(torch.no_grad()(call))) == is_unused


def shifts_by_clone(history):
    history[:, :-1] = history[:, 1:].clone()


def shifts_by_roll(history):
    history.copy_(history.roll(-1, 1))


def copies_to_another(history):
    W.clone()[:, :-1] = history[:, 1:].clone()


@pytest.mark.parametrize(
    ("step", "is_a_shift"), [(shifts_by_clone, True), (shifts_by_roll, True), (copies_to_another, False)]
)
def test_a_copy_that_is_written_back_is_a_shift(step, is_a_shift):
    history = X.clone()
    hows = [found.how for found in findings_of(lambda: step(history)) if found.kind == "needless_copy"]
    assert ("shift" in hows) == is_a_shift


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention_that_is_not_compiled_is_counted_and_named():
    q = torch.rand(1, 4, 256, 16)

    def call():
        return flex_attention(q, q, q)

    [found] = [found for found in findings_of(call) if found.kind == "attention"]
    assert found.route == "flex" and counting.count(call).matmul_flops == 2 * 2 * 4 * 256 * 256 * 16


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_the_backward_pass_of_flex_attention_is_counted(monkeypatch):
    # PyTorch allows it only on a GPU, though its eager form runs anywhere.
    monkeypatch.setattr("torch.nn.attention.flex_attention._validate_device", lambda *_: None)
    q = torch.rand(1, 4, 256, 16, requires_grad=True)

    def call():
        flex_attention(q, q, q).sum().backward()

    call()
    count = counting.count(call)
    # Two matmuls forward. Backward, the scores are worked out again, and then come four gradients.
    assert count.matmul_flops == 7 * (2 * 4 * 256 * 256 * 16) and not count.uncounted
