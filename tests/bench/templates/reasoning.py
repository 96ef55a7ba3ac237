"""A task that thinks until lcs removes its old reasoning, and then goes on."""

from itertools import pairwise

from lab.agent import filler

from .shapes import ShortIds

THOUGHT_TOKENS = 300
RESULT_TOKENS = 40
MOST_STEPS = 16
STEPS_AFTER = 3
# A template may end its prompt otherwise than it later renders that turn, so a few tokens are always read again.
MOST_READ_AGAIN = 16
# The lab's conversion to chat completions is not quite the server's own.
COUNT_TOLERANCE = 16


def mark(number):
    return f"thought{number}x"


def add_step(agent):
    """Every second reply has text too, which gpt-oss's template shows only where there is no reasoning."""
    agent.add_reads(RESULT_TOKENS, thought=f"{mark(agent.files + 1)}\n{filler(THOUGHT_TOKENS)}")
    if agent.files % 2:
        agent.messages[-2]["content"] = "I will read the next file."
    return agent


def rendered(llama, chat):
    chat = {key: chat[key] for key in ("messages", "tools")}
    return llama.ask("POST", "/apply-template", chat)[1].get("prompt", "")


def is_rendered(llama):
    """Tell whether the template shows the reasoning of a reply that is not the newest."""
    return mark(1) in rendered(llama, add_step(add_step(ShortIds("").add_user("Go."))).body)


def run(server, agent):
    """Give the turns from the one before the removal on. They are fewer if there is no removal, or a refusal."""
    turns = []
    while agent.files < MOST_STEPS and len(turns) < 2 + STEPS_AFTER:
        if add_step(agent).send(expect=None).status_code != 200:
            break
        turn = server.seen[-1]
        turns = [turn] if mark(1) in turn.raw.decode() else [*turns, turn]
    return turns


def removal(server, url, api):
    """Give a sentence on how the removal went in this API, and whether all is well."""
    server.seen.clear()
    agent = ShortIds(url, api).add_user(f"Read the files, through {api.name}.")
    turns = run(server, agent)
    agent.ask("Thank you.", expect=None)
    if server.refused:
        return f"{len(server.refused)} requests were refused", False
    if len(turns) < 2 + STEPS_AFTER:
        return "the old reasoning was not removed", False

    before, first, *later = turns
    newest = agent.files - STEPS_AFTER
    prompt = rendered(server.engine, api.as_chat(first.body))
    thoughts = [number for number in range(1, newest + 1) if mark(number) in prompt]
    results = sum(f"f{number} 1 " in prompt for number in range(1, newest + 1))
    counted = len(server.engine.ask("POST", "/tokenize", {"content": prompt})[1]["tokens"])
    read_again = max(last.prompt - turn.cached for last, turn in pairwise([first, *later]))
    figure = (
        f"removing reasoning takes {before.prompt} tokens to {first.prompt}, and leaves {len(thoughts)} of {newest} "
        f"thoughts and {results} results; the next turns read {', '.join(str(turn.fresh) for turn in later)} afresh, "
        f"at most {read_again} of them again"
    )
    is_gone = thoughts == [newest] and abs(counted - first.prompt) <= COUNT_TOLERANCE
    return figure, is_gone and results == newest and read_again <= MOST_READ_AGAIN
