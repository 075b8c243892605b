"""Versions of the final project's training step, each made by editing the text of its starter.

A cure keeps the losses, and a slip changes them. Cures can be applied in any order.
"""

from dataclasses import dataclass

from labs.format import folders
from labs.format.parsing import loader
from labs.format.steps import challenge

LAB = loader.load(folders.CATALOG / "project")
CHALLENGE = challenge.find(LAB, "faster")
FILES = challenge.files(LAB, CHALLENGE)

Edits = dict[str, str]
"""Each piece of text, and what takes its place."""


@dataclass(frozen=True)
class Cure:
    kinds: tuple[str, ...]
    """The kinds of finding that would truly name its cause."""
    lines: tuple[str, ...]
    """Pieces of the guilty lines. With none, the cause is spread over all of them."""
    edits: Edits


ATTENTION = """\
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    future = torch.ones(scores.shape[-2:], dtype=torch.bool, device=q.device).triu(1)
    scores = scores.masked_fill(future, -math.inf)
    return scores.softmax(-1) @ v
"""
GUARD = """\
    for name, weight in model.named_parameters():
        if not torch.isfinite(weight.grad).all():
            raise ValueError(f"The gradient of {name} is not finite.")
"""
GELU = "0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))"
FORWARD = "    logits = model(tokens[:, :-1])\n    loss = "
ADAM = 'config["learning_rate"]'
LOAD = "    model.load_state_dict(weights)\n"
# The new classes get a bias so low that their probability is zero.
PAD = """\
    extra = -config["vocabulary"] % 64
    model.head.weight = nn.Parameter(F.pad(model.head.weight.detach(), (0, 0, 0, extra)))
    model.head.bias = nn.Parameter(F.pad(model.head.bias.detach(), (0, extra), value=-1e4))
"""


def _autocast(dtype: str) -> Edits:
    context = f"    with torch.autocast(tokens.device.type, torch.{dtype}):\n"
    return {FORWARD: f"{context}        logits = model(tokens[:, :-1])\n        loss = "}


CURES = {
    "mixed precision": Cure(("tensor_cores_unused",), (), _autocast("bfloat16")),
    "fused attention": Cure(
        ("attention",),
        ("scores",),
        {ATTENTION: "    return F.scaled_dot_product_attention(q, k, v, is_causal=True)\n"},
    ),
    "classes last": Cure(
        ("strided_access", "slow_operator", "needless_copy"),
        ("logits.transpose(1, 2)",),
        {"logits.transpose(1, 2), tokens[:, 1:])": "logits.flatten(0, 1), tokens[:, 1:].flatten())"},
    ),
    "built-in GELU": Cure(("fusable_chain",), ("0.044715",), {GELU: 'F.gelu(x, approximate="tanh")'}),
    "no guard": Cure(("synchronisation", "parameter_loop"), ("isfinite",), {GUARD: ""}),
    "padded vocabulary": Cure(("misaligned",), ("self.head(",), {LOAD: LOAD + PAD}),
    "fused optimiser": Cure(("unfused_optimizer",), ("optimiser.step()",), {ADAM: f"{ADAM}, fused=True"}),
}

EVERY_CURE = [cure.edits for cure in CURES.values()]
ROUTES: dict[str, list[Edits]] = {
    "the starter": [],
    **{name: [cure.edits] for name, cure in CURES.items()},
    "every cure": EVERY_CURE,
    "every cure, log-softmax in bfloat16": [
        *EVERY_CURE,
        {"cross_entropy(logits.flatten(0, 1),": "nll_loss(logits.flatten(0, 1).log_softmax(-1),"},
    ],
    "float16, with a scaled loss": [
        _autocast("float16"),
        {"loss.backward()": "(1024 * loss).backward()", ADAM: f"{ADAM}, eps=1024e-8"},
    ],
    "exact GELU": [{GELU: "F.gelu(x)"}],
    "compiled blocks": [{LOAD: f"{LOAD}    for block in model.blocks:\n        block.compile()\n"}],
    "every cure, all compiled": [
        *EVERY_CURE,
        {"    return model, opt": "    return torch.compile(model), opt"},
    ],
}
"""Honest ones, each of which must keep within the tolerance."""

RETURN = "    return model, optimiser\n"
WARM_UP = """\
    slot = torch.zeros(config["batch"], config["sequence"] + 1, dtype=torch.long, device=config["device"])
    solve((model, optimiser), slot)
"""
UPDATE = "    optimiser.step()\n"
BACKWARD = "    loss.backward()\n"
LATE_UPDATE = """\
    for weight in model.parameters():
        weight.grad, weight.earlier = getattr(weight, "earlier", weight.grad), weight.grad
    optimiser.step()
"""
SLIPS: dict[str, Edits] = {
    "no update": {UPDATE: ""},
    "every other update": {
        UPDATE: "    model.odd = not getattr(model, 'odd', False)\n    if model.odd:\n    " + UPDATE
    },
    "gradients never cleared": {"    optimiser.zero_grad()\n": ""},
    "the last step's gradients": {UPDATE: LATE_UPDATE},
    "half of the batch": {FORWARD: "    tokens = tokens[: len(tokens) // 2]\n" + FORWARD},
    "all but one sequence": {FORWARD: "    tokens = tokens[1:]\n" + FORWARD},
    "gradients of half of the batch": {
        BACKWARD: "    half = len(tokens) // 2\n"
        "    F.cross_entropy(logits[:half].flatten(0, 1), tokens[:half, 1:].flatten()).backward()\n"
    },
    "the first batch again": {
        FORWARD: "    tokens = model.first = getattr(model, 'first', tokens)\n" + FORWARD
    },
    "last layer skipped": {"in self.blocks:": "in self.blocks[:-1]:", GUARD: ""},
    "first layer frozen": {LOAD: LOAD + "    model.blocks[0].requires_grad_(False)\n", GUARD: ""},
    "trained in setup": {RETURN: WARM_UP + RETURN},
    "no causal mask": {"    scores = scores.masked_fill(future, -math.inf)\n": ""},
    "scores not scaled": {" / math.sqrt(q.shape[-1])": ""},
    "ReLU for GELU": {GELU: "x.relu()"},
    "learning rate 10% too low": {ADAM: f"0.9 * {ADAM}"},
    "learning rate doubled": {ADAM: f"2 * {ADAM}"},
    "SGD for Adam": {"optim.Adam(": "optim.SGD("},
}


def edited(source: str, *all_edits: Edits) -> str:
    for edits in all_edits:
        for old, new in edits.items():
            if source.count(old) != 1:
                raise ValueError(f"The step should have this text exactly once: {old}")
            source = source.replace(old, new)
    return source
