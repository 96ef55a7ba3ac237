import pytest

from lab.neutral import exchange, user
from littlecoder_status.watchdog.messages import Message
from littlecoder_status.watchdog.transcript import Transcript

ACTION = Message("assistant", "I will look.\n```bash\nls\n```")


@pytest.mark.parametrize(
    ("messages", "kinds"),
    [
        ([user("Fix it.")], ["words"]),
        ([user("Fix it.\n<system-reminder>Plan mode.</system-reminder>")], ["words", "rules"]),
        ([user("<system-reminder>The user sent this message: Stop.</system-reminder>")], ["words"]),
        ([user("# AGENTS.md instructions for /src\nUse tabs.")], ["rules"]),
        ([user("[SYSTEM] This run is not complete until you call submit_and_exit.")], ["rules"]),
        ([user("Go."), Message("system", "Plan mode.")], ["rules"]),
        (exchange("read", {"path": "a"}, "text"), ["output"]),
        (exchange("read", {"path": "a"}, "<system-reminder>x</system-reminder> is what it sends"), ["output"]),
        (
            exchange("read", {"path": "a"}, "text\n<system-reminder>Mind the list.</system-reminder>"),
            ["output", "rules"],
        ),
        (exchange("question", {"question": "Which?"}, "The second."), ["words"]),
        (exchange("skill", {"name": "tdd"}, "Write the test first."), ["rules"]),
        (exchange("TodoWrite", {"todos": []}, "ok")[:1], ["reply", "plan"]),
        ([ACTION, user("<returncode>0</returncode>\n<output>a.py</output>")], ["output"]),
        ([ACTION, user("The user added a new task: add tests")], ["words"]),
        ([ACTION, user("No, not that.")], ["words"]),
    ],
)
def test_the_kinds_of_the_last_message(messages, kinds):
    transcript = Transcript(messages, has_tools=False)
    assert [part.kind for part in transcript.parts(len(messages) - 1)] == kinds
