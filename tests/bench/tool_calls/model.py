"""The real model, made to answer with a tool call. Its answers are saved, so that a run can resume."""

import hashlib
import json

import httpx

from lab import install

from .requests import SYSTEM

SAVED = install.CACHE / "tool_calls"
START_OF_A_CALL = '{"name": "'


class Model:
    def __init__(self, url):
        self._client = httpx.Client(base_url=url.rstrip("/").removesuffix("/v1"), timeout=3600, trust_env=False)
        try:
            self._name = self._client.get("/v1/models").json()["data"][0]["id"]
        except (httpx.HTTPError, LookupError, ValueError) as error:
            raise install.Missing(f"{url} lists no model ({error}). Check --upstream.") from error

    def prompt(self, request, tools):
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": request}]
        no_thinking = {"chat_template_kwargs": {"enable_thinking": False} | tools.get("chat_template_kwargs", {})}
        return self._post("/apply-template", {"messages": messages} | tools | no_thinking)["prompt"]

    def tokens_of(self, tools):
        with_them, without = (self._post("/tokenize", {"content": self.prompt("Hi", given)}) for given in (tools, {}))
        return len(with_them["tokens"]) - len(without["tokens"])

    def call(self, request, tools):
        """Begin the reply as a call, and let the model finish it. No grammar helps it."""
        body = {
            "prompt": f"{self.prompt(request, tools)}<tool_call>\n{START_OF_A_CALL}",
            "temperature": 0,
            "n_predict": 96,
            "stop": ["}}\n", "</tool_call>"],
        }
        saved = SAVED / hashlib.sha256(json.dumps([self._name, body]).encode()).hexdigest()
        if not saved.exists():
            answer = self._post("/completion", body)
            SAVED.mkdir(parents=True, exist_ok=True)
            saved.write_text(json.dumps(answer))
        answer = json.loads(saved.read_text())
        return (START_OF_A_CALL + answer["content"] + answer["stopping_word"]).removesuffix("</tool_call>").strip()

    def _post(self, path, body):
        return self._client.post(path, json=body).raise_for_status().json()
