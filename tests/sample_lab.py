"""A small lab that needs no compiler, for tests to bend."""

LAB = """\
---
format: 1
title: Sums
---

Some prose, with $x^2$.

:::{experiment} sums
title: Adding
sweep: n
params:
  n: {label: Elements, default: [2^10, 2^12], min: 1, max: 2^40}
  dtype: {label: Type, default: float32, choices: [float32, float64]}
variants:
  once: {label: Once, flops: n, bytes: 8 * n}
  twice: {label: Twice}
:::

:::{predict} ratio
answer: flops(sums.twice, last) / flops(sums.once, last)
unit: x

How many times the work?
:::

:::{run} sums
:::

:::{claim} double
check: flops(sums.twice, last) == 2 * flops(sums.once, last)

Twice is {{ flops(sums.twice, last) | FLOP }}.
:::

:::{question} traffic
pool: [{n: 1000}, {n: 3000}]
answer: 8 * n
unit: B
mistakes:
  - {answer: 4 * n, say: Count the write.}

How many bytes for {{ n }} floats?
:::
"""

CODE = """\
import torch

from labs.authoring import Experiment

sums = Experiment()


@sums.inputs
def floats(n, dtype, device):
    return (torch.rand(n, device=device, dtype=getattr(torch, dtype)),)


@sums.variant
def once():
    return lambda x: x + 1


@sums.variant
def twice():
    return lambda x: x + 1 + 1
"""


def files(old="", new=""):
    assert old in LAB + CODE
    return {"lab.md": LAB.replace(old, new), "experiments.py": CODE.replace(old, new)}


def write(folder, old="", new=""):
    folder.mkdir(exist_ok=True)
    for name, text in files(old, new).items():
        (folder / name).write_text(text)
    return folder


def line_of(text):
    return LAB[: LAB.index(text)].count("\n") + 1
