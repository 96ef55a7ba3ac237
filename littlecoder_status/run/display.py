"""The line of one run: for the bottom row or the title, and as a file for agents that draw it themselves."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import takewhile

from ..conversation.reply.record import HiddenAttachments
from ..conversation.service import Service
from ..line import Status, render, sides
from ..run_folder import RunFolder
from ..status import status_of
from ..store.records import Conversation
from ..store.revisions import RevisionKind
from ..text import colour_allowed, printable

NOTICE_SECONDS = 8
PUBLISH_SECONDS = 0.15


class Notices:
    def __init__(self) -> None:
        self.recent: deque[tuple[int, str]] = deque(maxlen=8)
        self.problems: dict[str, None] = {}
        self._until = 0.0

    def say(self, text: str) -> None:
        self.recent.append((self.recent[-1][0] + 1 if self.recent else 1, text))
        self._until = time.monotonic() + NOTICE_SECONDS

    def warn(self, text: str) -> None:
        """Show a notice, and keep it to repeat when the agent has ended, since the line may have been out of sight."""
        self.problems[text] = None
        self.say(text)

    @property
    def current(self) -> str | None:
        return self.recent[-1][1] if time.monotonic() < self._until else None


class Display:
    def __init__(self, service: Service, notices: Notices, folder: RunFolder, idle: Status) -> None:
        self._service, self._notices, self._folder, self._idle = service, notices, folder, idle

    def _conversation_and_status(self) -> tuple[Conversation | None, Status]:
        if conversation := self._folder.conversation(self._service.store):
            return conversation, status_of(conversation, live=True)
        if latest := self._service.store.latest(self._service.run):
            return None, replace(self._idle, n_ctx=latest.serving.n_ctx, n_ctx_source=latest.serving.n_ctx_source)
        return None, self._idle

    def _hidden_attachments(self, conversation: Conversation) -> list[int]:
        """Return the attachments that the agent need not resend: none if a rewind or undo could bring them back."""
        hidden = self._service.memories.of(conversation.id).get(HiddenAttachments)
        if not (hidden and hidden.numbers) or self._folder.is_rewound:
            return []
        lineage = self._service.store.revisions.lineage(conversation.id, conversation.revision)
        since = takewhile(lambda revision: revision.id != hidden.revision, lineage)
        return [] if any(revision.kind is RevisionKind.UNDO for revision in since) else hidden.numbers

    def line(self, columns: int) -> str:
        return self._rendered(columns, colour=colour_allowed())

    def title(self) -> str:
        return printable(self._rendered(None, colour=False))

    def _rendered(self, columns: int | None, *, colour: bool) -> str:
        with self._service.surviving():
            status = self._conversation_and_status()[1]
            note = " · ".join(filter(None, [status.note, self._notices.current]))
            return render(replace(status, note=note), columns, colour=colour)
        return ""

    async def publish(self) -> None:
        """Keep the run folder's line.json up to date, until cancelled."""
        written = None
        while True:
            with self._service.surviving(), suppress(OSError):
                conversation, status = self._conversation_and_status()
                left, right = sides(status, colour=colour_allowed())
                shown: dict[str, object] = {"left": left, "right": right, "status": asdict(status)}
                shown["notices"] = list(self._notices.recent)
                shown["requests"] = self._service.requests
                if conversation:
                    shown |= {"conversation": conversation.id, "compactions": conversation.totals.compactions}
                    shown["hidden"] = self._hidden_attachments(conversation)
                if shown != written:
                    self._folder.publish(shown)
                    written = shown
            await asyncio.sleep(PUBLISH_SECONDS)
