"""Conversations as no tidy agent would send them."""

import itertools

from .agent import filler, with_an_image

HOSTILE = '<script>alert("$line")</script>'

_NUMBERS = itertools.count()


def _text(chance, window):
    size = int(window * chance.choices([0.002, 0.05, 0.3, 0.9, 2, 10], [30, 30, 12, 4, 2, 1])[0]) + 1
    return chance.choice([filler(size), filler(size), "字" * size, "x" * 4 * size, "\n" * size + "."])


def grow(agent, chance, window):
    """Add a reply and what follows it. Gives the user's new words, if there are any."""
    words = None
    if not agent.messages or chance.random() < 0.25:
        words = f"Words {next(_NUMBERS)}."
        agent.add_user(f"{words} {_text(chance, window)}", after=f"Reply {next(_NUMBERS)}. {_text(chance, window)}")
    else:
        count = chance.choice([1, 1, 1, 2, 12])
        arguments = {"path": "a.py", "text": _text(chance, window)} if chance.random() < 0.3 else {"path": "a.py"}
        calls = [(chance.choice(["read", "bash"]), arguments, _text(chance, window)) for _ in range(count)]
        agent.add_calls(*calls, thought=_text(chance, window) if chance.random() < 0.3 else "")
        fault = chance.random()
        if fault < 0.1:
            agent.messages[-count - 1]["tool_calls"][0]["function"]["arguments"] = '{"path": "cut o'
        elif fault < 0.2:
            del agent.messages[-1]
        elif fault < 0.3:
            agent.messages[-1]["tool_call_id"] = "stray"
    for role in chance.choices([[], ["user"], ["system"], ["system", "user", "user"]], [12, 2, 1, 1])[0]:
        text = f"Words {next(_NUMBERS)}."
        agent.messages.append({"role": role, "content": f"{text} {_text(chance, window)}"})
        words = text if role == "user" else words
    return words


def spoil(agent, chance):
    """Now and then, put into the newest message what some server cannot take."""
    last = agent.messages[-1]
    number = next(_NUMBERS)
    luck = chance.random()
    if last["role"] not in ("user", "tool") or not isinstance(last["content"], str):
        return
    if luck < 0.15:
        last["content"] = with_an_image(last["content"], f"IMAGE{number}")
    elif luck < 0.18:
        last["content"] = with_an_image(last["content"], f"BROKEN{number}")
    elif luck < 0.23:
        last["content"] += " \ud83d"
    elif luck < 0.25 and last["role"] == "tool":
        last["content"] += f"\n<__media__> {number}"
