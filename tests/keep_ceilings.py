"""Measures the CPU's ceilings before the tests start, unless they are already kept.

Those of a busy machine are never kept. Every worker that the tests start would then measure its own.
"""

from worker import settings
from worker.supervisor import Supervisor

if __name__ == "__main__":
    with Supervisor(settings.load(device="cpu")) as supervisor:
        supervisor.probe()
