import os
from contextlib import ExitStack, closing

import pytest
from hypothesis import HealthCheck, settings

from lab.agent import Agent
from lab.apis import APIS
from lab.install import Missing
from lab.product import Proxy, users_variables
from lab.scripted import Scripted
from lab.stand_in import StandIn

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Missing as reason:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(reason))


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    for name in users_variables():
        monkeypatch.delenv(name)
    monkeypatch.setenv("LITTLE_CODER_STATE_DIR", str(tmp_path / "state"))
    return tmp_path / "state"


@pytest.fixture
def keep():
    """Closes what it is given when the test ends."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def server(keep):
    return keep(Scripted(StandIn(8192)))


@pytest.fixture
def proxy(keep, server):
    return keep(Proxy(server.url))


@pytest.fixture(params=APIS[:2], ids=lambda api: api.name)
def api(request):
    """Each API that we compact."""
    return request.param


@pytest.fixture
def agent(proxy, api):
    return Agent(proxy.url, api)
