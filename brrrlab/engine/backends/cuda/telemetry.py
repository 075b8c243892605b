"""What the GPU says about itself while a call runs over and over.

NVML is the library behind `nvidia-smi`. GPM is its set of activity counters, which cards have from Hopper on.
Any query can fail on some card or driver, and then that one reading is left out.
"""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import pynvml
import torch

# Our name for each counter, and NVML's. The PCIe ones are in MiB/s, and the others are percentages.
COUNTERS = {
    "engine_activity": "GRAPHICS_UTIL",
    "sm_activity": "SM_UTIL",
    "occupancy": "SM_OCCUPANCY",
    "tensor_activity": "ANY_TENSOR_UTIL",
    "fp32_activity": "FP32_UTIL",
    "fp64_activity": "FP64_UTIL",
    "dram_activity": "DRAM_BW_UTIL",
    "pcie_out": "PCIE_TX_PER_SEC",
    "pcie_in": "PCIE_RX_PER_SEC",
}
# The counters advance about five times a second, so a sample can be 0.2 s stale. This is a little more.
TICK_S = 0.22
# GPU-Util is averaged over 1/6 s to 1 s, depending on the card, and one whole period must be ours. At worst
# a period has just begun as we start, so we wait for two.
MOST_S = 2.2
POLL_S = 0.05


def own_card() -> Any:
    """NVML numbers cards without regard to CUDA_VISIBLE_DEVICES, so ours is found by its UUID."""
    pynvml.nvmlInit()
    return pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{torch.cuda.get_device_properties(0).uuid}")


def read(
    call: Callable[[], object], counters: bool = True, least_s: float = TICK_S, has_just_run: bool = False
) -> dict[str, float]:
    """Shares as fractions, `power` in W, `clock` in MHz, PCIe in B/s. What the card cannot say is absent.

    `has_just_run` says that the GPU has been at this call for a tick already.
    """
    try:
        card = own_card()
    except pynvml.NVMLError:
        return {}
    readings: dict[str, float] = {}
    start_us = int(time.time() * 1e6)  # NVML stamps its samples with the time of day.
    deadline = time.perf_counter() + MOST_S

    # Run for one tick first. Otherwise the reading takes in whatever the GPU did before.
    if has_just_run:
        start_us -= int(TICK_S * 1e6)
    else:
        _repeat(call, TICK_S)
    if counters:
        with _counting(card, readings):
            _repeat(call, least_s)
    else:
        _repeat(call, least_s)

    utilisation = _utilisation(card, start_us)
    while utilisation is None and time.perf_counter() < deadline:
        _repeat(call, POLL_S)
        utilisation = _utilisation(card, start_us)

    with contextlib.suppress(pynvml.NVMLError):
        readings["clock"] = pynvml.nvmlDeviceGetClockInfo(card, pynvml.NVML_CLOCK_SM)
    with contextlib.suppress(pynvml.NVMLError):
        readings["power"] = _power_mw(card) / 1e3
    with contextlib.suppress(pynvml.NVMLError):
        readings["gpu_util"] = (utilisation or pynvml.nvmlDeviceGetUtilizationRates(card).gpu) / 100
    return readings


def _repeat(call: Callable[[], object], seconds: float) -> None:
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        call()
        torch.cuda.synchronize()


@contextlib.contextmanager
def _counting(card: Any, readings: dict[str, float]) -> Iterator[None]:
    """Samples the counters before and after the block, and adds their averages to `readings`."""
    samples = []
    with contextlib.suppress(pynvml.NVMLError):
        samples = [pynvml.nvmlGpmSampleAlloc(), pynvml.nvmlGpmSampleAlloc()]
        pynvml.nvmlGpmSampleGet(card, samples[0])
    yield
    if samples:
        before, after = samples
        with contextlib.suppress(pynvml.NVMLError):
            pynvml.nvmlGpmSampleGet(card, after)
            readings.update(_averages(before, after))
    for sample in samples:
        pynvml.nvmlGpmSampleFree(sample)


def _averages(before: Any, after: Any) -> dict[str, float]:
    # The query is a C structure: we fill in which metrics we want, and NVML fills in their values.
    query = pynvml.c_nvmlGpmMetricsGet_t()
    query.version = pynvml.NVML_GPM_METRICS_GET_VERSION
    query.numMetrics = len(COUNTERS)
    query.sample1 = before
    query.sample2 = after
    for index, nvml_name in enumerate(COUNTERS.values()):
        query.metrics[index].metricId = getattr(pynvml, f"NVML_GPM_METRIC_{nvml_name}")
    pynvml.nvmlGpmMetricsGet(query)

    averages = {}
    for index, name in enumerate(COUNTERS):
        metric = query.metrics[index]
        if metric.nvmlReturn == pynvml.NVML_SUCCESS and metric.value >= 0:
            averages[name] = metric.value * 2**20 if name.startswith("pcie") else metric.value / 100
    return averages


def _utilisation(card: Any, since_us: int) -> int | None:
    """The newest GPU-Util sample, once one has been averaged wholly after `since_us`."""
    try:
        _, samples = pynvml.nvmlDeviceGetSamples(card, pynvml.NVML_GPU_UTILIZATION_SAMPLES, since_us)
    except pynvml.NVMLError:
        return None
    if len(samples) < 2:  # The first one's period began before we did.
        return None
    return int(samples[-1].sampleValue.uiVal)


def _power_mw(card: Any) -> float:
    """The power at this instant. The plain reading averages a second, which is longer than we run."""
    [field] = pynvml.nvmlDeviceGetFieldValues(card, [pynvml.NVML_FI_DEV_POWER_INSTANT])
    if field.nvmlReturn == pynvml.NVML_SUCCESS:
        return float(field.value.uiVal)
    return float(pynvml.nvmlDeviceGetPowerUsage(card))
