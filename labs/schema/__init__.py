"""The parts of a lab, as `lab.md` declares them. docs/writing-labs.md describes every field."""

from labs.schema.experiment import Experiment, Param, Variant
from labs.schema.lab import FORMAT, Header, Lab
from labs.schema.steps import (
    STEP_KINDS,
    Calculator,
    Case,
    Challenge,
    Choice,
    Claim,
    Explain,
    Mystery,
    Predict,
    Prose,
    Question,
    Run,
    Step,
)

__all__ = [
    "FORMAT",
    "STEP_KINDS",
    "Calculator",
    "Case",
    "Challenge",
    "Choice",
    "Claim",
    "Experiment",
    "Explain",
    "Header",
    "Lab",
    "Mystery",
    "Param",
    "Predict",
    "Prose",
    "Question",
    "Run",
    "Step",
    "Variant",
]
