import os
import signal

import pytest
from hypothesis import HealthCheck, settings

quiet = {"deadline": None, "suppress_health_check": list(HealthCheck), "database": None}
settings.register_profile("quick", max_examples=120, derandomize=True, **quiet)
settings.register_profile("long", max_examples=2500, print_blob=True, **quiet)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(params=["rust", "numpy"])
def backend(request):
    return request.param


@pytest.fixture(params=["batch", "online"])
def algorithm(request):
    return request.param


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_interrupts():
    """A shell starts background jobs with Ctrl-C ignored, and its test would then never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
