"""A worker's settings, from the environment. docs/settings.md lists them."""

import os
from pathlib import Path

import psutil
from pydantic import BaseModel, Field, ValidationError


def host_memory_bytes() -> int:
    """The machine's memory, or the container's share of it."""
    total = psutil.virtual_memory().total
    try:
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return total


def _default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "brrrlab"


class Settings(BaseModel):
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    cache: Path = Field(default_factory=_default_cache)
    lab_time_limit_s: float = Field(600, gt=0)


def load(**overrides: object) -> Settings:
    values = {
        name: overrides.get(name) or os.environ.get(f"BRRRLAB_{name.upper()}")
        for name in Settings.model_fields
    }
    try:
        settings = Settings.model_validate({name: value for name, value in values.items() if value})
    except ValidationError as invalid:
        error = invalid.errors()[0]
        name = str(error["loc"][0])
        if name == "device":
            raise ValueError(
                f"There is no device {error['input']}. Choose auto, cpu, cuda or cuda:N."
            ) from None
        raise ValueError(f"BRRRLAB_{name.upper()}={error['input']} is not usable: {error['msg']}.") from None
    return settings.model_copy(update={"cache": settings.cache.expanduser().resolve()})
