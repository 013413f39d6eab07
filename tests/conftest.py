import os

import pytest
from hypothesis import HealthCheck, settings

from support import ENGINES, running_on

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _plain_environment(tmp_path_factory):
    """Keep the user's settings and tuning profile out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("SINPE_", "OMP_"))]:
            patch.delenv(name)
        patch.setenv("SINPE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(params=ENGINES)
def engine(request):
    """Repeat a test on each backend, and on each instruction set that this CPU has."""
    with running_on(request.param):
        yield request.param
