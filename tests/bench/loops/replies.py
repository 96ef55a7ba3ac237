"""Has SmolLM2-135M reply to the prompts on a real llama-server, and keeps the replies in the lab's cache."""

import json
import sys
from dataclasses import asdict, dataclass, field

import httpx

from lab import install
from lab.llama import Llama

FOLDER = install.CACHE / "loops"
WINDOW = 4096
FLAGS = ["--spec-type", "ngram-simple", "--spec-ngram-simple-size-m", 32, "-fa", "off", "--cache-ram", 0]
"""Drafts make loops faster to write. The model still chooses every token."""
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"


@dataclass
class Reply:
    deltas: list = field(default_factory=list)
    """Each delta's text, with the number of tokens written up to its end."""
    ended: bool = False
    """Whether the model ended it, and not the limit."""

    @property
    def text(self):
        return "".join(text for text, _ in self.deltas)

    @property
    def tokens(self):
        return self.deltas[-1][1] if self.deltas else 0

    def up_to(self, limit):
        return Reply([delta for delta in self.deltas if delta[1] <= limit], self.ended and self.tokens < limit)


def saved(prompt):
    path = FOLDER / f"{prompt.name}.json"
    return Reply(**json.loads(path.read_bytes())) if path.exists() else Reply()


class Writer:
    """The model's server, which starts only if a reply is missing."""

    def __init__(self):
        self._llama = None

    def reply(self, prompt, limit):
        """Return the saved reply, written on until it ends or has `limit` tokens."""
        if not saved(prompt).ended and saved(prompt).tokens < limit:
            print(f"       Writing {prompt.name} into {FOLDER} ...", file=sys.stderr)
            FOLDER.mkdir(exist_ok=True)
            self._llama = self._llama or Llama(WINDOW, "-m", install.small_model(), *FLAGS)
            _continue(self._llama.url, prompt, limit)
        return saved(prompt)

    def close(self):
        if self._llama:
            self._llama.close()


def _continue(url, prompt, limit):
    reply = saved(prompt)
    before = reply.tokens
    turns = f"<|im_start|>system\n{SYSTEM}<|im_end|>\n<|im_start|>user\n{prompt.text}<|im_end|>\n"
    request = {
        "prompt": f"{turns}<|im_start|>assistant\n{reply.text}",
        "n_predict": limit - before + 4,  # the tokens of half a character are not sent
        "temperature": prompt.temperature,
        "seed": 1,
        "stream": True,
    }
    with httpx.stream("POST", f"{url}/completion", json=request, timeout=None, trust_env=False) as response:
        for line in response.raise_for_status().iter_lines():
            if not line.startswith("data: "):
                continue
            event = json.loads(line.removeprefix("data: "))
            if event.get("stop") is False:
                reply.deltas.append((event["content"], before + event["tokens_predicted"]))
    reply.ended = reply.tokens < limit
    (FOLDER / f"{prompt.name}.json").write_text(json.dumps(asdict(reply)))
