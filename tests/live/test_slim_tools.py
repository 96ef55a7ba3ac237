"""Real opencode with a real MCP server, whose tools lcs shrinks, on a real llama-server."""

import json
from itertools import pairwise

import pytest

from lab import homes, install, workload
from lab.apis import Say, text_of
from lab.llama import Llama
from lab.product import LCS, lcs, status
from lab.scripted import Scripted

pytestmark = [pytest.mark.live, pytest.mark.slow]

WINDOW = 20480
READS = 20
TOOL = "filesystem_read_text_file"
NOTE = "The whimbrel listens on port 4471."
# The MCP server says these in the tool's last sentence, and of one of its parameters.
PROSE = ["Only works within allowed directories.", "returns only the first N lines of the file"]
END_OF_A_PROMPT = 16
"""So many tokens at the end of a prompt may be read again: they begin the reply."""


def test_opencode_calls_a_shrunken_tool_and_keeps_its_cache_through_two_compactions(keep, tmp_path, project):
    server = keep(Scripted(keep(Llama(WINDOW))))
    (project / "note.txt").write_text(f"{NOTE}\nThis line is not asked for.\n")
    reads = workload.reads([project / name for name in workload.modules(project, READS)], key="filePath")
    arguments = {"path": str(project / "note.txt"), "head": 1}
    server.script.extend([Say(calls=[("call_first", TOOL, arguments)]), *reads])
    server.script.append(Say(calls=[("call_again", TOOL, arguments)]))
    mcp = {"filesystem": [*install.mcp_server("filesystem"), str(project)]}
    environment = homes.opencode_environment(tmp_path / "home", server.url, WINDOW, mcp=mcp)

    done = workload.run([LCS, "run", "--", "opencode", "run", workload.TASK], environment, project)

    assert done.returncode == 0, done.stdout + done.stderr
    assert server.refused == []
    assert not server.script
    turns = server.of_kind("turn")
    check_the_shrunken_tool(turns)
    assert status()["compactions"] >= 2
    check_the_cache(server, turns)
    groups = {group["name"]: group for group in json.loads(lcs("context", "--json").stdout)["tool_groups"]}
    assert set(groups) == {None, "filesystem"}
    called = [tool for tool in groups["filesystem"]["tools"] if tool["called"]]
    assert [(tool["name"], tool["form"]) for tool in called] == [(TOOL, "signature")]


def check_the_shrunken_tool(turns):
    [offered] = [tool["function"] for tool in turns[0].body["tools"] if tool["function"]["name"] == TOOL]
    assert set(offered["parameters"]["properties"]) == {"path", "head", "tail"}
    assert not any(words in json.dumps(offered) for words in PROSE)
    result = text_of(turns[1].messages[-1]["content"])
    assert result.startswith(NOTE)
    assert "not asked for" not in result
    assert all(words in result for words in PROSE)
    assert NOTE in text_of(turns[-1].messages[-1]["content"])
    assert all(words in turns[-1].text for words in PROSE), "after a compaction, the model has the description again"


def check_the_cache(server, turns):
    """Each turn extends the cached prompt. At a compaction, at least the opening is still cached."""
    assert all(turn.body["tools"] == turns[0].body["tools"] for turn in turns)
    opening = workload.tokens_of(turns[0].body | {"messages": turns[0].messages[:1]}, server.engine)
    compacted = 0
    for earlier, later in pairwise(turns):
        if later.messages[: len(earlier.messages)] == earlier.messages:
            assert later.cached >= earlier.prompt - END_OF_A_PROMPT
        else:
            compacted += 1
            assert later.cached >= opening - END_OF_A_PROMPT
    assert compacted == status()["compactions"]
