import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support import BUILDS, running_on

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

#: These need the heavy dependency groups. They run with --heavy, or when named on the command line.
HEAVY = [
    Path(__file__).parent / name
    for name in (
        "_columns",
        "_compute/test_dask.py",
        "_features/test_epoch.py",
        "_features/test_plans.py",
        "_features/test_stored.py",
        "_features/test_times.py",
        "_frames",
        "_portable/test_jax.py",
        "_sklearn",
        "_torch",
        "pipelines",
        "test_compat_pipelines.py",
        "upstream",
    )
]


def pytest_addoption(parser):
    parser.addoption("--heavy", action="store_true", help="run only the tests of heavy libraries")


def pytest_ignore_collect(collection_path, config):
    if not config.getoption("--heavy"):
        return collection_path in HEAVY or None
    is_heavy = any(collection_path.is_relative_to(path) for path in HEAVY)
    return (collection_path.is_file() and not is_heavy) or None


@pytest.fixture(autouse=True, scope="session")
def _plain_environment(tmp_path_factory):
    """Keep the user's settings and tuning profile out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("SINPE_", "OMP_"))]:
            patch.delenv(name)
        patch.setenv("SINPE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True, scope="module")
def _no_leftover_limit():
    yield
    os.environ.pop("OMP_NUM_THREADS", None)  # a Dask cluster sets it in its parent, and leaves it


@pytest.fixture(params=BUILDS)
def build(request):
    """Repeat a test on each backend, and on each instruction set that this CPU has."""
    with running_on(request.param):
        yield request.param
