"""The fork server: imports PyTorch once, then forks a watchdog for each job.

It never reads a job, opens CUDA or runs a multi-threaded operator. A fork would inherit the first, fail
after the second and hang after the third.
"""

import contextlib
import gc
import importlib
import os
import signal
import socket
import sys
import traceback
import warnings

from brrrlab.core.collector import rare_garbage_collection
from worker import cards
from worker.ipc.messages import Watch
from worker.process import builds, watchdog

WARM_MODULES = [
    "torch._dynamo",
    "torch._inductor.compile_fx",
    "torch._inductor.lowering",
    "worker.process.runner",
]


def count_mig_slices_without_cuda() -> None:
    """PyTorch counts whole cards through NVML, but starts CUDA to count slices. No fork could then use it."""
    import torch

    if slices := cards.mig_slices():
        torch.cuda._device_count_nvml = lambda: slices


def warm_up(wanted_device: str) -> None:
    import torch

    count_mig_slices_without_cuda()
    for module in WARM_MODULES:
        importlib.import_module(module)
    builds.make_atomic()
    # Each of these takes half a second or more, and is remembered for the life of the process.
    with contextlib.suppress(Exception):  # A job that needs what failed here reports it.
        from torch._inductor import codecache, cpu_vec_isa
        from torch._inductor.runtime import triton_compat

        codecache.torch_key()
        if wanted_device == "cpu" or not torch.cuda.is_available():
            cpu_vec_isa.pick_vec_isa()
        triton_compat.triton_key()  # It is part of the key of all compiled code, even a CPU's.
    gc.freeze()


def serve(requests: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Watchdogs report for themselves; the kernel reaps them.
    # Counting the GPUs leaves a thread of the driver's here. It runs no Python, and a fork does not keep it.
    warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
    requests.send(b"ready")
    while True:
        message, descriptors, _, _ = socket.recv_fds(requests, 65536, 3)
        if not message:
            return
        if os.fork() == 0:
            try:
                requests.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                watchdog.keep(Watch.model_validate_json(message), *descriptors)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


if __name__ == "__main__":
    with rare_garbage_collection():
        warm_up(sys.argv[2])
    with contextlib.suppress(ConnectionError):
        serve(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)
