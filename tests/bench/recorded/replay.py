"""Plays one recording through lcs, to a stand-in that answers with the recorded replies."""

import json
import lzma
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from lab.agent import client
from lab.apis import CHAT, Say, parsed
from lab.models import capable_tokenizer
from lab.product import Served
from lab.scripted import Scripted
from lab.stand_in import StandIn

from .score import Score

SUMMARY_TOKENS, REASONING_TOKENS = 340, 300


@dataclass(frozen=True)
class Job:
    name: str
    recording: Path
    window: int
    reasons: bool
    """Every reply gets reasoning, as a local model's has."""
    lcs: str
    state: Path
    prompts: Path | None


class RealTokens(StandIn):
    """It counts with SmolLM3's tokenizer, on a ChatML template."""

    def tokenize(self, text):
        return capable_tokenizer().encode(text, allowed_special="all")

    def written(self, role, thought, text, calls):
        calls = [f'<tool_call>\n{{"name": "{name}", "arguments": {given}}}\n</tool_call>' for name, given in calls]
        return f"<|im_start|>{role}\n{thought}{text}{''.join(calls)}<|im_end|>\n"

    def text_of_length(self, sentence, tokens):
        return capable_tokenizer().decode(self.tokenize(sentence * tokens)[:tokens])


def as_say(reply):
    calls = [(call["id"], call["function"]) for call in reply.get("tool_calls", [])]
    calls = [(id, function["name"], parsed(function["arguments"])) for id, function in calls]
    return Say(reply["content"], calls, reply.get("reasoning_content", ""))


def replay(job):
    recording, engine = json.loads(lzma.decompress(job.recording.read_bytes())), RealTokens(job.window)
    engine.continues = False  # as for the earlier releases' figures
    messages, score = recording["messages"], Score(engine)
    replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    if job.reasons:
        thought = engine.text_of_length("Let me think about what the next step should be. ", REASONING_TOKENS)
        for at in replies:
            messages[at]["reasoning_content"] = thought
    encoded = [json.dumps(message) for message in messages]
    head = json.dumps({"model": "recorded", "stream": True, "tools": recording["tools"]}).removesuffix("}")
    settings = {"LITTLE_CODER_NO_IDLE_WORK": "1", "LITTLE_CODER_STATE_DIR": str(job.state)}

    with closing(Scripted(engine)) as server, closing(Served(server.url, command=job.lcs, **settings)) as served:
        summary = engine.text_of_length("The work goes on as planned. ", SUMMARY_TOKENS)
        server.summary = Say(summary, length=SUMMARY_TOKENS)
        for turn, at in enumerate(replies, 1):
            server.seen.clear()
            server.script.clear()
            server.script.append(as_say(messages[at]))
            answer = client().post(served.url + CHAT.path, content=f'{head}, "messages": [{",".join(encoded[:at])}]}}')
            was_answered = answer.is_success and answer.text.endswith("[DONE]\n\n")
            was_compacted = score.take(messages[:at], messages[at], server.seen if was_answered else [])
            if was_compacted and job.prompts:
                job.prompts.mkdir(parents=True, exist_ok=True)
                prompt = engine.render(server.seen[-1].body)
                (job.prompts / f"turn-{turn:04}.txt").write_text(prompt, "utf-8", "replace")
        score.figures["faults"] = sum("lcs failed" in line for line in served.said)
    score.take_the_verdicts(recording)
    return score.figures
