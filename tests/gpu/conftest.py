import subprocess
import sys

import pytest


@pytest.fixture(scope="session", autouse=True)
def needs_a_gpu():
    if subprocess.run([sys.executable, "-c", "import torch; exit(not torch.cuda.is_available())"]).returncode:
        pytest.skip("there is no CUDA device here")
