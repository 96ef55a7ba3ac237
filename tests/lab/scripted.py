"""A scripted model. Its engine reads every prompt, so counts, cache and refusals are the engine's own."""

import json
import select
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .apis import APIS, Say, begun_in, event, text_of

SUMMARY = "SCRIPTED SUMMARY. " + "The files so far were read and the work goes on as planned. " * 25
REPORTING = ("stream_options", "return_progress", "timings_per_token")
NEXT_MESSAGE = "…"
SUMMARY_REQUEST = "Write a summary of the work so far"


@dataclass
class Seen:
    """One chat request."""

    api: object
    body: dict
    raw: bytes
    headers: object
    status: int = 0
    fresh: int = 0
    cached: int = 0
    output: int = 0
    was_cut: bool = False
    """Whether the reply ran into its limit, or the end of the window."""
    was_stopped: bool = False
    """Whether the client hung up before the reply was whole. `output` then counts only what had been written."""
    written: Say | None = None
    """As much of a streamed reply as the server wrote."""
    ended: threading.Event = field(default_factory=threading.Event)
    """Set once the server has stopped writing, for whatever reason."""

    @property
    def asked(self):
        """The body without the options by which lcs has the server report more."""
        return {key: value for key, value in self.body.items() if key not in REPORTING}

    @property
    def messages(self):
        return self.api.as_chat(self.body)["messages"]

    @property
    def text(self):
        return "\n".join(text_of(message.get("content")) for message in self.messages)

    @property
    def begun(self):
        """The beginning of the reply that the model is to go on from."""
        return begun_in(self.api, self.body)

    @property
    def kind(self):
        asking = [message for message in self.messages[-2:] if message["role"] != "assistant"][-1:]
        if any(SUMMARY_REQUEST in text_of(message.get("content")) for message in asking):
            return "summary"
        if (self.body.get("extra_params") or self.body).get("add_generation_prompt") is False:
            return "idle" if text_of(self.messages[-1].get("content")).endswith(NEXT_MESSAGE) else "checkpoint"
        return "turn" if self.body.get("tools") else "plain"

    @property
    def limit(self):
        return self.body.get("max_completion_tokens") or self.body.get(self.api.limit_key)

    @property
    def prompt(self):
        return self.fresh + self.cached


class Scripted(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, engine, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.engine = engine
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = deque()
        self.scripted_kind = "turn"
        self.summary = Say(SUMMARY[: 60 * 5])
        self.seconds_per_delta = 0
        """The pace of a stream. At 0, the server can be a socket's buffer ahead of its client."""
        self.seen = []
        self.other = []
        """(method, path) of every request that is not a chat."""
        self.intercept = lambda handler, seen: False
        """A function that may respond to a chat request itself, and then returns true."""
        self.routes = {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def of_kind(self, kind):
        return [seen for seen in self.seen if seen.kind == kind]

    @property
    def begun(self):
        """The beginning of the reply that the model is to go on from."""
        return begun_in(self.api, self.body)

    @property
    def kinds(self):
        """The kinds of the requests that ask for text, in their order."""
        return [seen.kind for seen in self.seen if seen.kind != "checkpoint"]

    @property
    def refused(self):
        return [seen for seen in self.seen if seen.status >= 400]

    def totals(self, among=None):
        among = self.seen if among is None else among
        names = {"input": "fresh", "output": "output", "cache_read": "cached"}
        return {key: sum(getattr(seen, name) for seen in among) for key, name in names.items()}

    def reply(self, seen):
        if seen.kind == "summary":
            return self.summary
        if seen.kind in ("idle", "checkpoint"):
            return Say("x", length=seen.limit)
        return self.script.popleft() if self.script and seen.kind == self.scripted_kind else Say("All done.")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body, route = json.loads(raw) if raw else None, self.path.partition("?")[0]
        if api := next((api for api in APIS if api.path == route), None):
            seen = Seen(api, body, raw, self.headers)
            self.server.seen.append(seen)
            try:
                if not self.server.intercept(self, seen):
                    self.respond(seen)
            finally:
                seen.ended.set()
            return
        self.server.other.append((self.command, self.path))
        if route in self.server.routes:
            self.send_json(200, self.server.routes[route])
        else:
            self.send_json(*self.server.engine.ask(self.command, self.path, body))

    do_GET = do_DELETE = do_POST

    def respond(self, seen):
        seen.status, counts = self.server.engine.read(seen.api, seen.body)
        if seen.status != 200:
            return self.send_json(seen.status, counts)
        whole = self.server.reply(seen)
        say = whole if seen.kind == "summary" else whole.after(seen.begun)
        if say.length:
            say = self._within_the_limits(say, seen, room=self.server.engine.window - sum(counts))
            if seen.was_cut:  # it is written again, or continued, at the next request
                self.server.script.appendleft(whole)
        seen.fresh, seen.cached, seen.output = *counts, say.tokens
        if hasattr(self.server.engine, "wrote"):
            self.server.engine.wrote(say.tokens)
        if seen.body.get("stream"):
            return self.send_reply(seen, say, [*self._progress(seen), *seen.api.stream(seen.body, say, *counts)])
        return self.send_json(200, seen.api.whole(say, *counts))

    def send_reply(self, seen, say, events, *, end=True):
        """Stream a reply's events until the client hangs up, and note in `seen` how much was written."""
        written = []

        def while_the_client_listens():
            for one in events:
                if self.hung_up(patience=self.server.seconds_per_delta):
                    return
                yield one
                written.append(one)

        with suppress(ConnectionError):
            self.send_events(while_the_client_listens(), end=end)
        seen.written = say if len(written) == len(events) else seen.api.reply_in_stream(b"".join(written))
        if seen.written.characters < say.characters:
            seen.was_stopped = True
            seen.output = say.tokens * seen.written.characters // say.characters
        return True

    def _progress(self, seen):
        """Yield the last events of llama-server's reading, for a request of lcs's own. They show a hybrid model."""
        if seen.kind == "checkpoint" and seen.body.get("return_progress"):
            for left in [4, 0] if getattr(self.server.engine, "is_hybrid", False) else [0]:
                read = {"total": seen.prompt, "cache": seen.cached, "processed": seen.prompt - left}
                yield event({"choices": [], "prompt_progress": read})

    def _within_the_limits(self, say, seen, room):
        """Return as much of a reply as has room."""
        room = min(room, seen.limit or room)
        if say.length <= room:
            return say
        seen.was_cut = True
        left = say.characters * room // say.length
        thought = say.thought[:left]
        text = say.text[: left - len(thought)]
        left -= len(thought + text)
        calls = [(f"{id}_cut", name, given[:left]) for id, name, given in say.calls_in_json[:1] if left]
        return Say(text, calls, thought, stops_short=True, length=room)

    def send_json(self, status, value, **headers):
        body = json.dumps(value).encode()
        self._head(status, {"Content-Type": "application/json", "Content-Length": len(body), **headers})
        self.wfile.write(body)
        return True

    def send_events(self, chunks, *, end=True):
        """Stream the chunks, which may come from a generator that waits. Without `end`, the server seems to die."""
        self._head(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n" * end)
        self.close_connection = True
        return True

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def hung_up(self, patience=20):
        """Tell whether the client hangs up within that many seconds."""
        self.close_connection = True
        with suppress(ConnectionError):
            return bool(select.select([self.connection], [], [], patience)[0]) and not self.connection.recv(1)
        return True
