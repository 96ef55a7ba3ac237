"""The shapes of history that lcs mends, which no template should refuse after that."""

from lab.agent import Agent
from lab.product import ask_to_compact, status

PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def plain(agent):
    agent.add_reads(20)


def words_after_a_result(agent):
    agent.add_reads(20).messages.append({"role": "user", "content": "Use tabs."})


def two_user_turns(agent):
    agent.add_user("One.").messages.append({"role": "user", "content": "Two."})


def a_late_system_message(agent):
    agent.add_reads(20).messages.append({"role": "system", "content": "Plan only."})


def a_call_without_a_result(agent):
    agent.add_reads(20).messages[-1] = {"role": "user", "content": "Stop."}


def a_result_without_a_call(agent):
    agent.add_reads(20).messages[-1]["tool_call_id"] = "stray"


def broken_arguments(agent):
    agent.add_reads(20).messages[-2]["tool_calls"][0]["function"]["arguments"] = '{"path": "cut o'


def an_image_in_a_result(agent):
    agent.add_reads(20).messages[-1]["content"] = [{"type": "text", "text": "a.png"}, PICTURE]


def no_opening(agent):
    del agent.add_reads(20).messages[0]


def a_fold(agent):
    agent.add_reads(1500).add_reads(1500).add_user("Next.").add_reads(900)


def a_summary(agent):
    agent.add_reads(400).add_reads(400).send(expect=None)
    ask_to_compact()
    agent.add_reads(20)


SHAPES = [
    words_after_a_result,
    two_user_turns,
    a_late_system_message,
    a_call_without_a_result,
    a_result_without_a_call,
    broken_arguments,
    an_image_in_a_result,
    no_opening,
    a_fold,
    a_summary,
]


class ShortIds(Agent):
    """Mistral's templates take only the ids that their models write: nine letters and digits."""

    def _call_id(self, number):
        return super()._call_id(number)[-9:]


def refusal_of(shape, url):
    agent = ShortIds(url).add_user(f"Try {shape.__name__}.")
    shape(agent)
    answer = agent.send(expect=None)
    if answer.status_code == 200 and shape is a_summary and not status()["compactions"]:
        return "no summary"
    return None if answer.status_code == 200 else " ".join(answer.text.split())[-160:]


def refusals_at(url):
    return {shape.__name__: refusal for shape in SHAPES if (refusal := refusal_of(shape, url))}
