"""Agents that put actions and outputs in the text of their messages."""

from lab.agent import Agent, filler
from littlecoder_status.watchdog import prompts


def run(agent, command, output, explanation=""):
    """As mini-swe-agent in text mode."""
    action = f"THOUGHT: Step {len(agent.messages)} comes next.{explanation}\n```mswea_bash_command\n{command}\n```"
    agent.add_user(f"<returncode>0</returncode>\n<output>\n{output}\n</output>", after=action).send()


def test_a_second_task_is_kept_and_output_is_not_the_users(proxy, server, api):
    agent = Agent(proxy.url, api, tools=None).add_user("The first task.")
    run(agent, "ls", "a.py")
    agent.add_user("The user added a new task: add tests", after="```mswea_bash_command\necho DONE\n```")
    for n in range(8):
        run(agent, f"cat f{n}.py", "One line.", explanation=filler(1000))
    handover = server.seen[-1].messages[1]["content"]
    assert 'last message in the record: "The user added a new task: add tests"' in handover
    assert f"{prompts.USER}\nThe first task." in handover
    assert f"{prompts.USER}\n<returncode>" not in handover
    assert "Read: f0.py" in handover


def test_an_output_turn_is_cut_dropped_and_recalled(proxy, server, api):
    agent = Agent(proxy.url, api, tools=None).add_user("Count.")
    run(agent, "seq 100000 104000", "\n".join(map(str, range(100_000, 104_001))))
    assert server.seen[-1].text.endswith("104000\n</output>")
    for n in range(8):
        run(agent, f"cat f{n}.py", filler(1000, f"f{n}"))
    assert "[Dropped: read f0.py (" in server.seen[-1].text
    run(agent, "lcs recall 102345", "not found")
    assert "102344\n102345\n102346" in server.seen[-1].text
