"""Long messages of the user's, such as a pasted log."""

from lab.agent import filler
from lab.product import status


def test_a_paste_of_twice_the_window_and_then_never_mind(agent, server, proxy):
    agent.ask(f"Explain this.\n{filler(16000)}\nBe brief.")
    assert all(part in server.seen[-1].text for part in ["Explain this.", "Be brief.", "characters are left out"])
    assert proxy.saying("Shortened your message")
    agent.ask("Never mind.")
    assert "Never mind." in server.seen[-1].text
    assert server.refused == []


def test_a_paste_in_the_opening_does_not_stay_for_ever(agent, server):
    agent.ask(filler(4900, "paste"))
    agent.ask("Now read the files.")
    for _ in range(30):
        agent.read(450)
    assert status()["compactions"] <= 4


def test_a_paste_in_mid_run_is_sent_once(agent, server):
    agent.add_user("Go.").explain(4500)
    paste = filler(3700, "pasted")
    agent.add_reads(10).messages.append({"role": "user", "content": paste})
    agent.send()
    assert status()["compactions"] == 1
    assert server.seen[-1].text.count(paste) == 1
