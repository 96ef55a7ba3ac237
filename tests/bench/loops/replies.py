"""Has SmolLM2-135M reply to the prompts on a real llama-server, and keeps the replies in the lab's cache."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, dataclass, field

import httpx
from lab import install
from lab.llama import Llama

FOLDER = install.CACHE / "loops"
SLOTS = 4
SLOT_WINDOW = 3072
DRAFTING = ["--spec-type", "ngram-simple", "--spec-ngram-simple-size-m", 32]
"""Makes loops faster to write. The model still chooses every token."""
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


def write(limits):
    """Write or continue the saved reply to each prompt, until it ends or has that prompt's number of tokens."""
    wanted = [prompt for prompt, limit in limits.items() if not saved(prompt).ended and saved(prompt).tokens < limit]
    if not wanted:
        return
    print(f"Writing {len(wanted)} replies into {FOLDER} ...", file=sys.stderr)
    FOLDER.mkdir(exist_ok=True)
    flags = ["-m", install.small_model(), "-np", SLOTS, "--cache-ram", 0, "-fa", "off", *DRAFTING]
    with closing(Llama(SLOTS * SLOT_WINDOW, *flags)) as llama, ThreadPoolExecutor(SLOTS) as pool:
        list(pool.map(lambda prompt: _continue(llama.url, prompt, limits[prompt]), wanted))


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
