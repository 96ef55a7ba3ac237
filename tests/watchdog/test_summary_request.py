"""Where the request for a summary goes, so that the server keeps its cache."""

import pytest

from lab.neutral import reads, user
from littlecoder_status.watchdog.prompts import SUMMARY_REQUEST

LONG_TASK = [user("Go."), *reads(1000, 1000, 1000, 200)]


def rendered(view, *, drops_old_steps):
    """Render like a template that may write the steps before the last user message differently."""
    last_user = max(at for at, message in enumerate(view) if message.role == "user")
    shown = [message for at, message in enumerate(view) if at >= last_user or not drops_old_steps or not message.calls]
    return "".join(f"<{message.role}>{message.text}</>" for message in shown)


@pytest.mark.parametrize(("drops_old_steps", "role"), [(False, "user"), (True, "tool")])
def test_it_is_a_user_message_unless_the_template_would_then_rewrite_the_history(fitted, model, drops_old_steps, role):
    async def render(view):
        return rendered(view, drops_old_steps=drops_old_steps)

    model.render = render
    fitted(LONG_TASK, may_fold=False)
    [request] = model.asked
    assert SUMMARY_REQUEST in request[-1].text
    assert request[-1].role == role


def test_it_is_made_even_if_the_template_refuses_one_of_its_forms(fitted, model):
    async def render(view):
        is_refused = view[-1].role == "tool" and SUMMARY_REQUEST in view[-1].text
        return None if is_refused else rendered(view, drops_old_steps=False)

    model.render = render
    assert model.reply.text in fitted(LONG_TASK, may_fold=False).view()[0].text
