import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch._subclasses import FakeTensorMode

from brrrlab.engine.counting import count
from brrrlab.engine.sites import Locator

size = st.integers(2, 9)
few = settings(max_examples=20)
R = torch.randn


@few
@given(size, size, size, size)
def test_products(b, m, k, n):
    x, y, v, out = R(m, k), R(k, n), R(k), R(m, n)
    xs, ys = R(b, m, k), R(b, k, n)
    cases = [
        (lambda: x @ y, m * k * n),
        (lambda: x @ v, m * k),
        (lambda: v @ v, k),
        (lambda: out.addmm_(x, y), m * k * n),
        (lambda: torch.addbmm(out, xs, ys), b * m * k * n),
        (lambda: torch.einsum("bmk,bkn->bmn", xs, ys), b * m * k * n),
        (lambda: torch._int_mm(x.to(torch.int8), y.to(torch.int8)), m * k * n),
        (torch.inference_mode()(lambda: F.linear(xs, y.T, out[0])), b * m * k * n),
    ]
    for call, multiply_adds in cases:
        counted = count(call)
        assert (counted.matmul_flops, counted.uncounted) == (2 * multiply_adds, [])
    assert count(lambda: x @ y).bytes == 4 * (m * k + k * n + m * n)


@few
@given(st.integers(1, 3), size, size, st.integers(1, 3), st.integers(1, 2), st.booleans(), st.booleans())
def test_convolutions_forward_and_backward(groups, ins, outs, window, stride, transposed, input_grad):
    kind = nn.ConvTranspose2d if transposed else nn.Conv2d
    layer = kind(groups * ins, groups * outs, window, stride, groups=groups)
    x = R(2, groups * ins, 7, 7, requires_grad=input_grad)
    places = 49 if transposed else ((7 - window) // stride + 1) ** 2
    forward = 2 * 2 * places * groups * ins * outs * window**2
    counted = count(lambda: layer(x).sum().backward())
    assert sum(op.matmul_flops for op in counted.ops if not op.backward) == forward
    assert counted.matmul_flops == forward * (3 if input_grad else 2)


@few
@given(size, size, size, size, st.booleans())
def test_attention_is_the_same_fused_or_not(heads, queries, keys, width, causal):
    q, k = R(2, heads, queries, width, requires_grad=True), R(2, heads, keys, width, requires_grad=True)
    forward = 4 * 2 * heads * queries * keys * width
    for attend in (lambda: F.scaled_dot_product_attention(q, k, k, is_causal=causal), lambda: (q @ k.mT) @ k):
        assert count(attend).matmul_flops == forward
        assert count(lambda attend=attend: attend().sum().backward()).matmul_flops == 3 * forward


@few
@given(size, size, size, size, st.booleans(), st.sampled_from([(nn.LSTM, 4), (nn.GRU, 3), (nn.RNN, 1)]))
def test_recurrent_layers(steps, batch, width, hidden, both_ways, kind):
    layer, x = kind[0](width, hidden, bidirectional=both_ways), R(steps, batch, width)
    expected = 2 * steps * batch * kind[1] * hidden * (width + hidden) * (1 + both_ways)
    assert count(lambda: layer(x)).matmul_flops == expected


@pytest.mark.parametrize("training", [False, True])
def test_a_transformer_layer_in_either_mode(training):
    layer, x = nn.TransformerEncoderLayer(16, 2, 32, 0.0, batch_first=True).train(training), R(3, 5, 16)
    counted = count(torch.no_grad()(lambda: layer(x)))
    assert (counted.matmul_flops, counted.uncounted) == (2 * 15 * 16 * (4 * 16 + 2 * 32 + 2 * 5), [])


@few
@given(size, size)
def test_bytes(m, n):
    x, row, picks = R(m, n), R(n), torch.tensor([0, 1])
    whole = 4 * m * n
    cases = [
        (lambda: x.T.unsqueeze(0)[:, 1:].detach(), 0),
        (lambda: x * x, 2 * whole),
        (lambda: x + row.expand(m, n), 2 * whole + 4 * n),
        (lambda: x[1] * 2, 8 * n),
        (lambda: x.mul_(1), 2 * whole),
        (lambda: torch.zeros_like(x), whole),
        (lambda: x.half(), whole * 1.5),
        (lambda: x.sum(), whole + 4),
        (lambda: F.embedding(picks, x), 16 + 2 * 8 * n),
        (lambda: x[picks], 16 + 2 * 8 * n),
        (lambda: x.index_copy_(0, picks[:1], row[None]), 8 + 8 * n),
    ]
    assert [count(call).bytes for call, _ in cases] == [expected for _, expected in cases]


def test_updating_a_slice_in_place_is_counted_once():
    """Python follows `x[1:] += y` with `x[1:] = x[1:]`, for which PyTorch moves nothing."""
    x, y = R(9, 8), R(8, 8)

    def update():
        x[1:] += y

    assert count(update).bytes == 3 * y.nbytes
    assert count(lambda: x[:4].copy_(x[4:8])).bytes == y.nbytes
    assert count(lambda: y.copy_(y.clone().T)).bytes == 4 * y.nbytes


def test_pointwise_work_and_the_least_traffic():
    x = R(100)
    counted = count(lambda: (x * 2).cos() + x)
    assert (counted.flops, counted.matmul_flops, counted.bytes, counted.least_bytes) == (300, 0, 2800, 800)


def test_what_has_no_formula_is_listed():
    @torch.library.custom_op("test::mystery", mutates_args=())
    def mystery(x: torch.Tensor) -> torch.Tensor:
        return x @ x

    x = R(4, 4)
    counted = count(lambda: torch.linalg.qr(mystery(x)))
    assert [reason.split(": ")[0] for reason in counted.uncounted] == ["test::mystery", "aten::linalg_qr"]
    counted.fill_from_formulas(1000, None)
    assert (counted.flops, counted.uncounted) == (1000, [])


@pytest.mark.parametrize("function", [torch.special.i1, torch.special.ndtri, torch.logit, torch.sinc])
def test_a_special_function_is_one_flop_but_more_steps_than_a_cosine(function):
    x = torch.rand(10)
    [special], [cosine] = count(lambda: function(x)).ops, count(x.cos).ops
    assert special.flops == 10 and special.instructions > cosine.instructions


def test_work_is_in_float64_if_one_small_operand_makes_the_result_so():
    x, table = R(8, 4), R(4).double()
    assert [op.dtype for op in count(lambda: x * table).ops] == ["float64"]


def test_autograds_own_additions_are_counted():
    x = R(100, requires_grad=True)
    counted = count(lambda: torch.autograd.grad((x.cos() + x.sin()).sum(), x))
    assert [op.flops for op in counted.ops if op.backward and op.plain_name == "add"] == [100]


@pytest.mark.parametrize("without_data", [FakeTensorMode, lambda: torch.device("meta")])
def test_tensors_without_data_cost_nothing(without_data):
    def call():
        with without_data():
            nn.Linear(64, 64)(torch.ones(64, 64)).max(0)

    assert count(call).ops == []


def test_a_nested_tensor_is_counted_by_its_values():
    rows = torch.nested.nested_tensor([R(3, 8), R(50, 8)], layout=torch.jagged)
    layer = nn.Linear(8, 4)
    counted = count(lambda: layer(rows).relu().values().sum().backward())
    assert sum(op.matmul_flops for op in counted.ops if not op.backward) == 2 * 53 * 8 * 4


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_attention_on_a_nested_tensor_says_what_it_cannot_count():
    x = torch.nested.nested_tensor([R(3, 4, 16), R(9, 4, 16)], layout=torch.jagged).transpose(1, 2)
    uncounted = count(lambda: F.scaled_dot_product_attention(x, x, x)).uncounted
    assert any("nested tensors are unknown" in reason for reason in uncounted)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_scripted_module_has_its_name():
    model = torch.jit.script(nn.Sequential(nn.Linear(8, 4)))
    locator = Locator({})
    locator.name_modules([model])
    ops = count(lambda: model(R(2, 8)), locator).ops
    assert [op.site.module for op in ops if op.matmul_flops] == ["Sequential"]
