"""A request as the agent sent it, and the bodies that we write from it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..dialects.base import Dialect
from ..dialects.tools import shrunk, with_relaxed_tools, with_signatures
from ..dialects.values import Json
from ..upstream import Route
from ..watchdog.history.history import History
from ..watchdog.history.mend import Fault, mend, with_whole_characters
from ..watchdog.history.refused import NO_ATTACHMENTS, ExtraMend
from ..watchdog.messages import Message, Prompt
from ..watchdog.opening.relax import relaxed_tools
from ..watchdog.opening.shrink import ToolForms


@dataclass(frozen=True)
class Request:
    route: Route
    headers: Mapping[str, str]
    """The headers, with their names in lower case."""
    dialect: Dialect
    body: Json
    warning: str | None = None
    """What to tell the user, if the request is near one of lcs's limits."""
    size: int = 0
    """The body's size in bytes."""


@dataclass(frozen=True)
class Draft:
    """A request with the opening that the model is to get. Its messages are still to be chosen."""

    request: Request
    body: Json
    prompt: Prompt
    extra_mends: frozenset[ExtraMend] = frozenset()
    tool_forms: ToolForms = ()
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """The full description of each slim tool."""
    takes_attachments: bool = True
    """False if the server says that its model takes only text."""

    @classmethod
    def of(cls, request: Request) -> "Draft":
        """Read a request. Raise one of MALFORMED for an unknown shape."""
        body = request.dialect.steadied(request.body)
        prompt = request.dialect.read(body)
        if (tools := with_whole_characters(prompt.tools)) != prompt.tools:
            body = body | {"tools": json.loads(tools)}
            prompt = replace(prompt, tools=tools)
        draft = cls(request, body, prompt)
        system = with_whole_characters(prompt.system)
        return draft if system == prompt.system else draft.with_system(system)

    @property
    def _mends(self) -> frozenset[ExtraMend]:
        return self.extra_mends if self.takes_attachments else self.extra_mends | {NO_ATTACHMENTS}

    @property
    def _relaxed_body(self) -> Json:
        return with_relaxed_tools(self.body, relaxed_tools(self.extra_mends))

    @property
    def dialect(self) -> Dialect:
        return self.request.dialect

    def with_system(self, text: str) -> "Draft":
        """Return the draft with this text as its one system message."""
        if text == self.prompt.system and self.prompt.system_turns <= 1:
            return self
        return replace(self, body=self.dialect.with_system(self.body, text), prompt=replace(self.prompt, system=text))

    def with_tools_in_order(self, order: tuple[str, ...]) -> "Draft":
        """Return the draft with its tools in the order of these names, if it has just those tools."""
        names = self.prompt.tool_names
        if names == order or sorted(names) != sorted(order):
            return self
        by_name: dict[str, list[Json]] = {}
        for name, tool in zip(names, self.body["tools"], strict=True):
            by_name.setdefault(name, []).append(tool)
        body = self.body | {"tools": [by_name[name].pop(0) for name in order]}
        return replace(self, body=body, prompt=self.dialect.read(body))

    def with_tools(self, forms: ToolForms) -> "Draft":
        """Shrink these tools. Call it on a draft whose tools are still the agent's."""
        if not forms:
            return self
        tools, text, descriptions, signatures = shrunk(self.prompt.tools, forms)
        body = self.body | {"tools": tools}
        if signatures:
            body = with_signatures(body, self.dialect.as_chat(body, [])["tools"], signatures)
        prompt = replace(self.prompt, tools=text)
        return replace(self, body=body, prompt=prompt, tool_forms=forms, descriptions=descriptions)

    def mended(self, view: list[Message]) -> list[Message]:
        return mend(view, self._mends)[0]

    def with_view(self, view: list[Message]) -> Json:
        return self.dialect.write(self._relaxed_body, self.mended(view))

    def as_chat(self, view: list[Message]) -> Json:
        """Return a chat request without attachments, for counting and rendering the text."""
        texts = [replace(message, media=(), edited=True) if message.media else message for message in self.mended(view)]
        return self.dialect.as_chat(self._relaxed_body, texts)

    def finished(self, history: History) -> tuple[Json, set[Fault]]:
        """Return the body to send, and what was mended. With no edit it is the very body that came."""
        view, faults = mend(history.view(), self._mends)
        is_edited = history.handover or history.edits or faults or any(message.edited for message in view)
        if history.handover and faults:
            faults &= mend(history.tail(), self._mends)[1]  # joining our handover to a message mends nothing
        if self.prompt.system_turns > 1:
            faults.add(Fault.LATE_SYSTEM_MESSAGE)
        return self.dialect.write(self._relaxed_body, view) if is_edited else self._relaxed_body, faults
