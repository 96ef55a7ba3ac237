"""The real model, as the engine of the scripted server. Its answers are saved, so that a run can resume."""

import hashlib
import json

import httpx

from lab import install
from lab.apis import Say, parsed

SAVED = install.CACHE / "retention"
WINDOW = 5120


class Model:
    window = WINDOW

    def __init__(self, url, name):
        self._client = httpx.Client(base_url=url.rstrip("/").removesuffix("/v1"), timeout=3600, trust_env=False)
        try:
            self.name = name or self._client.get("/v1/models").json()["data"][0]["id"]
        except (httpx.HTTPError, LookupError, ValueError) as error:
            raise install.Missing(f"{url} lists no model ({error}). Check --upstream, or give --model.") from error

    def ask(self, method, path, body=None):
        if path == "/props":
            return 200, {"default_generation_settings": {"n_ctx": WINDOW}}
        if path in ("/apply-template", "/tokenize") and (answer := self._client.post(path, json=body)).is_success:
            return 200, answer.json()
        return 404, {}

    def read(self, api, body):
        """Recorded turns are only counted."""
        status, rendered = self.ask("POST", "/apply-template", body)
        if status != 200:
            return 200, (len(json.dumps(body)) // 4, 0)
        return 200, (len(self.ask("POST", "/tokenize", {"content": rendered["prompt"]})[1]["tokens"]), 0)

    def reply(self, body):
        request = {key: value for key, value in body.items() if key not in ("stream_options", "return_progress")}
        request |= {"stream": False, "temperature": 0}
        saved = SAVED / hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        if not saved.exists():
            answer = self._client.post("/v1/chat/completions", json=request).raise_for_status()
            SAVED.mkdir(parents=True, exist_ok=True)
            saved.write_bytes(answer.content)
        [choice] = json.loads(saved.read_bytes())["choices"]
        functions = [call["function"] for call in choice["message"].get("tool_calls") or []]
        calls = [("call_next", function["name"], parsed(function["arguments"])) for function in functions]
        return Say(choice["message"].get("content") or "", calls, stops_short=choice["finish_reason"] == "length")
