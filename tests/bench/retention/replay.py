"""Plays a recorded run through lcs, and then asks the real model for the next step, and the questions."""

import json
import re
from collections import Counter
from contextlib import ExitStack, closing
from itertools import pairwise
from pathlib import Path

from lab.agent import Agent, tool
from lab.apis import CHAT, Say
from lab.product import Served
from lab.scripted import Scripted

_RECORDED = {path.stem: json.loads(path.read_bytes()) for path in sorted(Path(__file__).with_name("runs").iterdir())}
RUNS = dict(sorted(_RECORDED.items(), key=lambda item: item[1]["use"] != "tuning"))
SYSTEM = "You are a coding agent. Use the tools to do the user's task, one step at a time."
TOOLS = [
    tool("read", "path"),
    tool("edit", "path", "oldText", "newText"),
    tool("write", "path", "content"),
    tool("bash", "command"),
    tool("todowrite", "todos"),
]
IN_BRIEF = " Answer in one short sentence."


def replay(run, model, command, settings):
    """How many answers are right, by topic. Without a `command` there is no proxy, and so no end to the window."""
    with ExitStack() as stack:
        server = stack.enter_context(closing(Scripted(model)))
        server.reply = lambda seen: model.reply(seen.body) if is_for_the_model(seen) else Say("Recorded.")
        url = (
            stack.enter_context(closing(Served(server.url, command=command, **settings))).url if command else server.url
        )
        agent = Agent(url, system=SYSTEM, model=model.name, tools=TOOLS, stream=False)
        for number, event in enumerate(run["events"]):
            if agent.messages and "user" not in event:
                agent.send(timeout=3600)
            agent.messages += messages_of(event, f"call_{number}xKq7Pm2Z")
        agent.headers = {"x-real": "1"}
        score = score_of_the_next_step(agent, run) if "next step" in run else Counter()
        prompts = [seen.messages for seen in server.of_kind("turn")]
        score["compactions"] = sum(now[: len(before)] != before for before, now in pairwise(prompts))
        return score + score_of_the_answers(agent, run)


def is_for_the_model(seen):
    return seen.kind == "summary" or "x-real" in seen.headers


def messages_of(event, call_id):
    if "user" in event:
        return [{"role": "user", "content": event["user"]}]
    if "answer" in event:
        return [CHAT.message(Say(event["answer"]))]
    reply = CHAT.message(Say(event["says"], [(call_id, event["tool"], event["arguments"])]))
    return [reply, {"role": "tool", "tool_call_id": call_id, "content": event["result"]}]


def reply_to(agent, **options):
    agent.options |= options
    return agent.send(timeout=3600).json()["choices"][0]["message"]


def text_in(reply):
    calls = [" ".join(call["function"].values()) for call in reply.get("tool_calls", [])]
    return " ".join([reply["content"] or "", *calls])


def holds(pattern, answer):
    return int(re.search(pattern, answer, re.IGNORECASE | re.DOTALL) is not None)


def score_of_the_next_step(agent, run):
    answer = text_in(reply_to(agent, max_tokens=64))
    return Counter({"next step": holds(run["next step"], answer), "repeated": holds(run["finished steps"], answer)})


def score_of_the_answers(agent, run):
    """Each question is asked on its own, straight after the run."""
    score, history = Counter(), agent.messages
    for question in run["questions"]:
        is_as_typed = question["on"] in ("follow-up", "new task")
        agent.messages = [*history, {"role": "user", "content": question["asks"] + ("" if is_as_typed else IN_BRIEF)}]
        reply = reply_to(agent, max_tokens=64, tool_choice="auto" if is_as_typed else "none")
        if question["on"] == "new task":
            score["new task"] += bool(reply.get("tool_calls")) or "<tool_call>" in text_in(reply)
        else:
            score[question["on"]] += holds(question["right"], text_in(reply))
    return score
