"""Flags and variables."""

import pytest

from lab.agent import Agent
from lab.product import Served, lcs
from littlecoder_status import settings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LITTLE_CODER_CONTEXT_WINDOW", "32k"),
        ("LITTLE_CODER_CONTEXT_WINDOW", "0"),
        ("LITTLE_CODER_NO_READ_GUARD", "maybe"),
        *(
            ("LLAMACPP_BASE_URL", url)
            for url in ["ftp://box", "http://", "box:port", "box:99999", "a b", "http://me:pw@box"]
        ),
    ],
)
def test_an_unusable_value_is_named(name, value):
    [said] = lcs("serve", env={name: value}, expect=1).stderr.splitlines()
    assert f"{name}={value!r} cannot be used. Set " in said


@pytest.mark.parametrize(("value", "warning"), [("soon", "is not a number; using 80"), ("0.8", "is under one percent")])
def test_a_doubtful_threshold_gets_a_warning(keep, server, value, warning):
    served = keep(Served(server.url, LITTLE_CODER_COMPACT_AT_PERCENT=value))
    assert f"{value!r} {warning}" in served.said[0]


def test_the_flag_beats_the_variable_even_an_unusable_one(keep, server):
    Agent(keep(Served(server.url, LLAMACPP_BASE_URL="ftp://box")).url).ask("Go.")
    assert len(server.seen) == 1


def test_a_variable_may_be_typed_in_any_case_and_a_blank_one_is_unset(monkeypatch):
    monkeypatch.setenv("little_coder_context_window", " 32768.0\r")
    monkeypatch.setenv("LITTLE_CODER_NO_READ_GUARD", "Yes ")
    monkeypatch.setenv("LITTLE_CODER_NO_COMPACT_WATCHDOG", " ")
    chosen = settings.load()
    assert (chosen.context_window, chosen.no_read_guard, chosen.no_watchdog) == (32768, True, False)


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
