import gc
import json
import os
import signal
import sys
import time
from contextlib import ExitStack, closing
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, settings

from lab.agent import Agent
from lab.apis import APIS, CHAT, Say
from lab.install import Missing, NotPackaged
from lab.product import Proxy, lcs, users_variables
from lab.scripted import Scripted
from lab.stand_in import StandIn
from lab.ugly import HOSTILE
from littlecoder_status.conversation import outage
from littlecoder_status.conversation.background import idle
from littlecoder_status.proxy import downstream

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_configure():
    # A suite that a script starts in the background inherits ignored signals, and would hand them to its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if sys.platform != "win32":
        for number in (signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM, signal.SIGTSTP):
            signal.signal(number, signal.SIG_DFL)


def pytest_ignore_collect(collection_path, config):
    # Merely importing the official clients takes each worker several seconds.
    return (collection_path.name == "live" and config.option.markexpr == "not live") or None


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("every_api"):
        metafunc.parametrize("api", APIS, ids=lambda api: api.name)


def pytest_collection_modifyitems(config, items):
    if "slow" not in config.option.markexpr:
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
    gc.freeze()  # what is loaded by now need not be searched for garbage again and again
    for item in items:
        if item.get_closest_marker("live"):
            item.add_marker(pytest.mark.timeout(900))  # the first one installs what it needs


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Missing as reason:
        if os.environ.get("CI") and not isinstance(reason, NotPackaged):
            raise
        pytest.skip(str(reason))


pytest_runtest_setup = pytest_runtest_call  # a fixture may find something missing too


@pytest.fixture(autouse=True)
def state(request, tmp_path, monkeypatch):
    """The state folder. lcs survives a fault of its own, but logs it there, and that fails the test."""
    for name in users_variables():
        monkeypatch.delenv(name)
    monkeypatch.setenv("LITTLE_CODER_STATE_DIR", str(tmp_path / "state"))
    yield tmp_path / "state"
    log = tmp_path / "state/lcs.log"
    if log.is_file() and not request.node.get_closest_marker("own_fault"):
        pytest.fail(log.read_text("utf-8"), pytrace=False)


@pytest.fixture(autouse=True)
def no_pauses(request, monkeypatch):
    """Idle work is on, but however slow the machine, the scripted user pauses only in a test marked `idle`."""
    if not request.node.get_closest_marker("idle"):
        monkeypatch.setattr(idle, "DELAY_SECONDS", 3600)


@pytest.fixture(autouse=True)
def no_long_waits(request, monkeypatch):
    """lcs would wait five minutes for a server that a test has made fail. It does so only in a test marked `outage`."""
    if not request.node.get_closest_marker("outage"):
        monkeypatch.setattr(outage, "PATIENCE_SECONDS", 0)


@pytest.fixture
def no_early_sign_of_life(monkeypatch):
    """However slow the machine, an error comes as an HTTP status. After a sign of life it would be an event."""
    monkeypatch.setattr(downstream, "HURRIED_SECONDS", downstream.PATIENT_SECONDS)


@pytest.fixture
def keep(state):
    """Closes what it is given when the test ends."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def project(tmp_path):
    """A working folder for a real agent."""
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def server(keep):
    return keep(Scripted(StandIn(8192)))


@pytest.fixture
def proxy(keep, server):
    return keep(Proxy(server.url))


@pytest.fixture
def api():
    """For a test that is not marked `every_api`."""
    return CHAT


@pytest.fixture
def agent(proxy, api):
    return Agent(proxy.url, api)


@pytest.fixture
def two_conversations(proxy, server):
    """Return the ids of a new, small conversation, and of a ten-day-old one with a trim and a compaction."""
    server.summary = Say(f"Summary {HOSTILE} of the work.")
    with patch("time.time", return_value=time.time() - 10 * 86400):
        old = Agent(proxy.url, model=HOSTILE)
        old.add_user(HOSTILE).explain(6000)
        old.read(9000)
    Agent(proxy.url).ask("The new one.")
    return [row["id"] for row in json.loads(lcs("usage", "--json").stdout)]
