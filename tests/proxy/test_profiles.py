"""The profile is chosen from a request's tools, and `lcs context` names it."""

import json

import pytest

from lab.agent import TOOLS, tool, tools_of
from lab.product import lcs


def chosen_for(agent, tools):
    agent.options["tools"] = tools
    agent.ask("Go.")
    return json.loads(lcs("context", "--json").stdout)["profile"]


@pytest.mark.parametrize("profile", TOOLS)
def test_an_agent_is_known_with_more_and_with_fewer_tools(agent, profile):
    assert chosen_for(agent, tools_of(profile)) == profile
    assert chosen_for(agent, tools_of(profile)[:2]) == profile
    if len(tools_of(profile)) > 1:
        assert chosen_for(agent, [*tools_of(profile), tool("mcp__db__read", "path"), tool("fetch", "url")]) == profile


@pytest.mark.every_api
def test_each_api_gives_the_tools_parameters(agent):
    chosen_for(agent, tools_of("opencode"))
    assert "lcs reads it with the profile opencode." in lcs("context").stdout
