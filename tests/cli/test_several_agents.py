"""What the commands say of the proxy that is really running, and of several agents on it."""

import time
from unittest.mock import patch

import pytest
from wcwidth import wcswidth

from lab.agent import Agent
from lab.product import Proxy, Served, conversations, lcs, status


def test_the_line_shows_the_state_of_the_proxy_that_is_running(keep, agent, proxy, server):
    agent.ask("Go.")
    assert "(auto)" in status()["line"]
    proxy.close()
    assert "(stopped)" in status()["line"]
    assert (status()["watchdog"], status()["proxy_running"]) == ("off", False)
    keep(Proxy(server.url, LITTLE_CODER_NO_COMPACT_WATCHDOG="1"))
    assert "(" not in status()["line"]
    assert (status()["watchdog"], status()["proxy_running"]) == ("off", True)


def test_a_proxy_that_was_killed_soon_counts_as_stopped(keep, server):
    served = keep(Served(server.url))
    Agent(served.url).ask("Go.")
    served.process.kill()
    with patch("time.time", return_value=time.time() + 16):
        assert "(stopped)" in status()["line"]


def test_doctor_shows_the_settings_of_the_running_proxy_and_checks_its_server(keep, server):
    keep(Proxy(server.url, LITTLE_CODER_COMPACT_AT_PERCENT="70"))
    shown = lcs("doctor").stdout
    assert "LITTLE_CODER_COMPACT_AT_PERCENT=70, in the running proxy; this shell has 80" in shown
    assert f"{server.url} answers" in shown


@pytest.mark.parametrize(
    "command", [["pin", "No prod."], ["unpin", "1"], ["compact"], ["clear"], ["summary", "--edit"]]
)
def test_a_steering_command_asks_which_of_two_active_conversations_is_meant(proxy, command):
    Agent(proxy.url).as_("pi").ask("First.")
    Agent(proxy.url).as_("opencode").ask("Second.")
    rows = conversations()
    assert [row["agent"] for row in rows] == ["opencode", "pi"]
    refusal = lcs(*command, expect=1).stderr
    assert all(f'{row["id"]}  {row["agent"]}  "{row["title"]}"' in refusal for row in rows)
    assert 'Pinned in "First."' in lcs("pin", "--conversation", rows[1]["id"], "No prod.").stdout


def test_a_conversation_that_has_been_quiet_for_long_is_no_candidate(proxy):
    with patch("time.time", return_value=time.time() - 3600):
        Agent(proxy.url).ask("First.")
    Agent(proxy.url).ask("Second.")
    assert 'Pinned in "Second."' in lcs("pin", "No prod.").stdout


def test_the_columns_of_usage_are_straight_with_wide_characters(keep, server):
    for folder in ("/项目/前端", "/plain"):
        Agent(keep(Proxy(server.url, {"command": "pi", "folder": folder})).url).ask(
            f"first message {len(folder)}{folder}"
        )
    assert len({wcswidth(row.partition("first message")[0]) for row in lcs("usage").stdout.splitlines()}) == 1


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("COMPACT_AT", "COMPACT_AT_PERCENT"),
        ("NO_WATCHDOG", "NO_COMPACT_WATCHDOG"),
        ("CONTEXT_WINDOWS", "CONTEXT_WINDOW"),
    ],
)
def test_a_misspelt_variable_gets_a_suggestion(server, given, meant):
    environment = {f"LITTLE_CODER_{given}": "70", "LITTLE_CODER_MODELS_FILE": "its own"}
    [warning] = lcs("doctor", "--upstream", server.url, env=environment).stderr.splitlines()
    assert warning.endswith(f"Did you mean LITTLE_CODER_{meant}?")


def test_the_help_groups_the_commands_and_cuts_nothing_off():
    shown = lcs("--help", terminal_width=60).stdout
    assert [line for line in shown.splitlines() if line.endswith(":")] == [
        "Options:",
        "Start:",
        "Look:",
        "Steer:",
        "Maintain:",
    ]
    assert "..." not in shown.partition("Start:")[2]
    for hidden in ("recall", "fetch-tokenizer"):
        assert hidden not in shown
        assert "Usage:" in lcs(hidden, "--help").stdout
