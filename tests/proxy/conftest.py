"""Fixtures for the tests of the proxy."""

import json

import pytest

from lab.product import ask_to_compact, status


@pytest.fixture(params=["drop", "summary"])
def compact(request, server):
    def compact(agent):
        """Compact, and return all that the model reads afterwards."""
        agent.send()
        before = status()["compactions"]
        if request.param == "summary":
            agent.read(1200)
            ask_to_compact()
        while status()["compactions"] == before:
            agent.read(1200)
        assert bool(server.of_kind("summary")) == (request.param == "summary")
        return server.seen[-1].text + json.dumps(server.seen[-1].messages)

    return compact
