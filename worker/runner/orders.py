"""What a supervisor tells a keeper and a runner, and what the keeper tells it back."""

from pathlib import Path

from labs.protocol import Job
from labs.data import Data
from labs.results import Device


class Limits(Data):
    """For a runner together with every process that it starts."""

    wall_s: float
    memory_bytes: int


class Watch(Data):
    limits: Limits
    scratch: Path


class Order(Data):
    job: Job
    device: Device | None
    """None until a probe has described it."""
    wanted_device: str
    cache: Path


class Ending(Data):
    exit_code: int | None = None
    limit: str = ""
    """Which limit was passed, in words for the person waiting."""
