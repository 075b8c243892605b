import gc

import pytest
from hypothesis import settings

from brrrlab.core.collector import RARE_THRESHOLD
from tests import servers
from tests.machines import QuietMachine
from tests.site import Site
from worker import settings as worker_settings
from worker.supervisor import Supervisor

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")
gc.set_threshold(RARE_THRESHOLD)  # With PyTorch and every lab loaded, collecting took a third of the time.


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Files with slow tests go first, so that quick ones are left to even out the two processes' ends."""
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow_files)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The whole product on the CPU, with real Redis and Celery. Each test signs in as someone new."""
    with Site(tmp_path_factory.mktemp("site"), BRRRLAB_METRICS_TOKEN="for-tests") as running:
        assert running.owner  # Now, before a test's own sign-in as the owner makes the printed link void.
        yield running


@pytest.fixture(scope="session")
def supervisor():
    with Supervisor(worker_settings.load(device="cpu")) as running:
        running.machine = QuietMachine()  # Other tests may be running, and must not put a grade off.
        yield running


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres() as server:
        yield server
