import subprocess
import sys

import pytest
import torch

from worker import settings
from worker.supervisor import Supervisor


@pytest.fixture(scope="session", autouse=True)
def needs_a_gpu():
    ask = [sys.executable, "-c", "import torch; exit(not torch.cuda.is_available())"]
    if not torch.backends.cuda.is_built() or subprocess.run(ask).returncode:
        pytest.skip("there is no CUDA device here")


@pytest.fixture(scope="session")
def gpu(needs_a_gpu):
    with Supervisor(settings.load(device="cuda")) as supervisor:
        yield supervisor
