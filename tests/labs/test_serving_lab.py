"""The serving lab's engine is the reference of its own challenges, so it is checked against plain PyTorch."""

import copy
import runpy
import sys

import pytest
import torch
import torch.nn.functional as F

from labs.authoring import BrokenRule
from labs.format import folders

FOLDER = folders.CATALOG / "serving"
CPU = torch.device("cpu")


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield lambda path: runpy.run_path(str(FOLDER / path))
    for module in FOLDER.glob("*.py"):
        sys.modules.pop(module.stem, None)


def next_token(model, tokens):
    """With no cache, no pages and no batch."""
    x = model.token_table[tokens] + model.position_table[: len(tokens)]
    for qkv, out, up, down in model.layers:
        q, k, v = (model.norm(x) @ qkv.T).view(len(tokens), 3, -1, 32).permute(1, 2, 0, 3)
        x = x + F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(0, 1).flatten(1) @ out.T
        x = x + F.gelu(model.norm(x) @ up.T) @ down.T
    return int((model.output @ model.norm(x)[-1]).argmax())


def test_a_batch_on_shared_pages_gives_the_tokens_of_a_transformer_with_no_cache(load):
    lab = load("experiments.py")
    model = lab["Decoder"](layers=2, width=64, seed=0, device=CPU, dtype=torch.float64)
    requests = lab["traffic"](5, system_prompt=9)
    log = lab["run_server"](model, requests, slots=3, policy=lab["PrefixCache"], page_size=4)
    first, second, _third = log.passes[0]
    assert first.pages[:2] == second.pages[:2] and second.start == 8
    for request in requests:
        ends = range(len(request.prompt), len(request.tokens))
        assert request.answer == [next_token(model, request.tokens[:end]) for end in ends] != []


def check(load, challenge, submission):
    task = load(f"challenges/{challenge}/task.py")
    solve = load(f"challenges/{challenge}/{submission}.py")["solve"]
    torch.manual_seed(0)
    for sizes in task["checks"](CPU):
        inputs = task["inputs"](CPU, **sizes)
        expected = task["reference"](*copy.deepcopy(inputs))
        result = solve(*inputs)
        task["rules"](result, *inputs)
        assert torch.equal(result, expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("challenge", "submission", "said"),
    [
        ("scheduler", "wrong/static", "Fill each free slot"),
        ("scheduler", "wrong/prompts_first", "had begun its answer, and got no token"),
        ("paged", "wrong/one_at_a_time", "The pool has room for 4 requests"),
        ("paged", "wrong/rounds_down", "A partly filled page counts too"),
        ("prefix", "wrong/page_alone", "Keys and values depend on all earlier tokens"),
        ("prefix", "wrong/whole_prompt", "must compute at least its last token"),
        ("verify", "starter", "Hardly any guess was used"),
        ("verify", "wrong/no_extra_token", "even if all were right"),
        ("verify", "wrong/never_caches", "so that the next one uses the cache"),
        ("scheduler", "wrong/keeps_its_slot", "give its pages back when it ends"),
    ],
)
def test_a_slip_gets_its_own_message(load, challenge, submission, said):
    with pytest.raises(BrokenRule, match=said):
        check(load, challenge, submission)


def test_right_tokens_from_another_engine_do_not_pass(load):
    task = load("challenges/verify/task.py")
    engine, draft, request = task["inputs"](CPU, length=3, guesses=2, later_scale=0.25)
    request.answer = task["plain_decode"](engine.model, request)
    with pytest.raises(BrokenRule, match="did not come from a pass of the engine"):
        task["rules"](None, engine, draft, request)
