"""`lcs doctor`."""

import pytest

from lab.llama import Llama, free_port
from lab.product import Proxy, lcs


def failures(url, *flags, **environment):
    lines = lcs("doctor", "--upstream", url, *flags, env=environment, expect=1).stdout.splitlines()
    return {line.split()[1]: line for line in lines if line.startswith("FAIL")}


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.live)])
def test_a_sound_set_up_passes_and_shows_where_settings_came_from(keep, server, real):
    url = keep(Llama(8192)).url if real else server.url
    shown = lcs("doctor", "--upstream", url, env={"LITTLE_CODER_COMPACT_AT_PERCENT": "70%"}).stdout
    for part in [
        "LITTLE_CODER_COMPACT_AT_PERCENT=70, from the environment",
        f"LLAMACPP_BASE_URL={url}, from --upstream",
        "LITTLE_CODER_NO_READ_GUARD=0, the default",
        "ok   store",
        "ok   window    8192 tokens, from llama.cpp /props",
        "ok   counting  exact",
        "ok   cache",
    ]:
        assert part in shown


@pytest.mark.live
def test_a_real_server_with_a_key_and_no_cache(keep):
    url = keep(Llama(8192, "--no-cache-prompt", "--api-key", "key")).url
    assert "--api-key" in failures(url)["server"]
    assert "reused 0 of" in failures(url, "--api-key", "key")["cache"]


def test_a_server_that_is_down_and_a_damaged_store(state):
    state.mkdir()
    (state / "lcs.sqlite3").write_text("not a database, by any stretch")
    found = failures(f"127.0.0.1:{free_port()}")
    assert "Start the server" in found["server"]
    assert "damaged" in found["store"]


def test_a_server_that_tells_nothing(server):
    server.engine.routes.clear()
    found = failures(server.url)
    assert "Set LITTLE_CODER_CONTEXT_WINDOW" in found["window"]
    assert "fetch-tokenizer" in found["counting"]


def test_a_window_setting_larger_than_the_servers(server):
    assert "the server has 8192" in failures(server.url, LITTLE_CODER_CONTEXT_WINDOW="9000")["window"]


def test_it_loads_no_model_that_was_not_named(server):
    server.engine.routes.clear()
    server.routes["/api/ps"] = {"models": []}
    assert "--model" in failures(server.url)["server"]
    assert server.seen == []


def test_doctor_shows_the_settings_of_the_running_proxy_and_checks_its_server(keep, server):
    keep(Proxy(server.url, LITTLE_CODER_COMPACT_AT_PERCENT="70"))
    shown = lcs("doctor").stdout
    assert "LITTLE_CODER_COMPACT_AT_PERCENT=70, in the running proxy; this shell has 80" in shown
    assert f"{server.url} answers" in shown
