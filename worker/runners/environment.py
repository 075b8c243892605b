"""The environment variables of the fork server, and so of every runner."""

import os

from brrrlab.core.host import SLURM_LIMITS
from worker.settings import LocalSettings, Settings

PASSED_ON = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "CC", "CXX", "OMP_NUM_THREADS", "TORCHDYNAMO_DISABLE")
PASSED_ON_PREFIXES = ("CUDA_", "NVIDIA_", "TRITON_")


def environment(settings: Settings) -> dict[str, str]:
    """All that a runner inherits: what CUDA and the compilers need, and no secret."""
    kept = {
        k: v
        for k, v in os.environ.items()
        if k in PASSED_ON + SLURM_LIMITS or k.startswith(PASSED_ON_PREFIXES)
    }
    if settings.device == "cpu":
        kept["CUDA_VISIBLE_DEVICES"] = ""
    elif index := settings.device.partition(":")[2]:
        visible = kept.get("CUDA_VISIBLE_DEVICES")
        kept["CUDA_VISIBLE_DEVICES"] = "".join(visible.split(",")[int(index) :][:1]) if visible else index
    ours = {
        "HOME": str(settings.cache),
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",
        "TMPDIR": str(settings.compiled / "tmp"),  # Inductor keeps its precompiled header here.
        "TORCHINDUCTOR_CACHE_DIR": str(settings.compiled / "inductor"),
        "TRITON_CACHE_DIR": str(settings.compiled / "triton"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        # Otherwise importing Inductor initialises CUDA, and every fork fails.
        "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
        # Reuse freed memory, as the GPU's allocator does. Otherwise a CPU run times the kernel's page faults.
        "GLIBC_TUNABLES": f"glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={2**31}",
    }
    if isinstance(settings, LocalSettings):
        return ours | dict(os.environ) | kept | {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
    return kept | ours
