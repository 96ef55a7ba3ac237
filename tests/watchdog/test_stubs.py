"""What stands in the place of a dropped output."""

from lab.neutral import exchange, history_of, lines, reads, user
from littlecoder_status.watchdog.handover.handover import folded
from littlecoder_status.watchdog.ladder.drop import with_old_steps_dropped


def text_of(history):
    return "\n\n".join(message.text for message in history.view())


def stubs_of(*steps, profile="pi"):
    history = with_old_steps_dropped(history_of([user("Go."), *steps, *reads(10)], profile), spared=0)
    return [message.text for message in history.view() if message.role == "tool"]


def test_a_long_command_that_is_dropped_is_named():
    command = "psql <<SQL\n" + "UPDATE users SET plan = 'free' WHERE id = 7;\n" * 12 + "SQL"
    [stub, _] = stubs_of(*exchange("bash", {"command": command}, "UPDATE 12"))
    assert stub.startswith("UPDATE 12")
    assert "psql <<SQL UPDATE users SET" in stub


def test_a_dropped_read_names_its_lines():
    [stub, _] = stubs_of(*exchange("read", {"path": "a.py", "offset": 1271, "limit": 292}, lines(2920)))
    assert "a.py, lines 1271-1562" in stub


def test_how_to_recall_is_said_once():
    history = history_of([user("Go."), *reads(500, 500, 500, 10)], "pi")
    history.transcript.tool_names = ("bash",)
    assert text_of(with_old_steps_dropped(history, spared=0)).count("lcs recall") == 1
    assert text_of(with_old_steps_dropped(folded(history, 3, 4000), spared=0)).count("lcs recall") == 1
