"""What to do when the server's answer shows that the request was not good enough."""

import re

from ..dialects.base import Reader
from ..probes.overflow import Overflow, read_overflow
from ..text import tokens
from ..watchdog.messages import size_of
from .counting import looks_cut
from .refusals import explain
from .turn import Turn
from .watch import CutReply

MOST_RETRIES = 3
AMPLE_ROOM = 8192
FEWEST_BYTES_PER_TOKEN = 3
_REJECTIONS = (400, 422, 500)
_BEGUN_ACTION = re.compile(r"```|<(?!think>)\w+>")


class Setbacks:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._retries = 0
        self._seconds = 0.0
        self._held_calls = False
        """These two describe the attempt that has just ended."""
        self.has_wasted_a_reply = False

    def holds_back(self, reader: Reader) -> bool:
        """Whether the stream's latest event has to wait until `wants_a_retry` has been asked."""
        reply = reader.reply
        if reader.finished or reply.error is not None or reply.stopped_short:
            return True
        return bool(reply.calls) and self._holds_calls

    @property
    def _holds_calls(self) -> bool:
        """Half a call cannot be taken back. So where the window might cut one, the agent gets it only when whole."""
        window, used = self._turn.journal.window.tokens, self._turn.watch.most_tokens
        return self._may_start_again and used > window / 4 and window - used < max(window / 2, AMPLE_ROOM)

    @property
    def _may_start_again(self) -> bool:
        is_on = self._turn.journal.window.compact_at is not None
        return is_on and not self._turn.identity.borrows and not self.has_wasted_a_reply

    def has_begun_to_act(self, reader: Reader) -> bool:
        """Whether a streaming agent has had part of a call, which a second reply could not follow."""
        if reader.reply.calls:
            return not self._held_calls
        return not self._turn.watch.draft.prompt.tools and _BEGUN_ACTION.search(reader.reply.text) is not None

    async def window_is_too_small(self) -> bool:
        """Asked at an answer's first event. Some servers have a window only once a request has loaded the model."""
        turn = self._turn
        if not turn.server or not turn.server.cuts_prompts or turn.server.window:
            return False
        server = await turn.probe()
        size = turn.watch.draft.prompt.preamble_size + size_of(turn.watch.history.view())
        return turn.is_watched and bool(server.window) and size / FEWEST_BYTES_PER_TOKEN > turn.journal.window.limit

    async def wants_a_retry(self, reader: Reader) -> bool:
        """Asked when an answer has ended. If so, the turn has a better request to send."""
        turn, sent = self._turn, self._turn.outgoing
        if self._retries == MOST_RETRIES or not turn.server:
            return False
        self._retries += 1
        self._seconds, self._held_calls = turn.seconds_since_sent, self._holds_calls
        reply = reader.reply
        if reply.error:
            await self._answer_the_error(reader.status, reply.error)
            return turn.outgoing != sent

        await self.window_is_too_small()
        if not (reply.text or reply.reasoning or reply.calls or reader.usage.output or turn.server.is_llamacpp):
            await turn.prepare(Overflow(is_certain=False))  # an empty answer is how LM Studio overflows
            return turn.outgoing != sent and self._give_up(reader, "The server gave an empty answer")
        if not self._may_start_again:
            return False
        if self._prompt_was_cut(reader):
            await turn.prepare(Overflow())
            return turn.outgoing != sent and self._give_up(reader, "The server read only part of the prompt")
        if self._ran_into_the_window(reader):
            written = reader.usage.output or 0
            cause = f"The reply ran into the end of the window after {tokens(written)} tokens"
            before = turn.watch.history.view()
            await turn.prepare(CutReply(written))
            if turn.watch.history.view() != before:
                return self._give_up(reader, cause)
            turn.journal.notice("cut reply", f"{cause}, and no room can be made. Give the server a larger window.")
        return False

    async def _answer_the_error(self, status: int, error: str) -> None:
        turn = self._turn
        if overflow := read_overflow(error):
            await turn.prepare(overflow)
        elif status in _REJECTIONS and turn.is_watched and not turn.watch.draft.mends:
            turn.watch.start_mending()
            await turn.prepare()

    def _prompt_was_cut(self, reader: Reader) -> bool:
        watch, window = self._turn.watch, self._turn.journal.window.tokens
        may_cut = self._turn.server is not None and self._turn.server.cuts_prompts
        return may_cut and looks_cut(watch.draft.prompt, watch.history.view(), reader.usage.prompt, window)

    def _ran_into_the_window(self, reader: Reader) -> bool:
        """As opposed to ending of itself, or at a limit that the agent chose."""
        turn, window = self._turn, self._turn.journal.window.tokens
        written, context = reader.usage.output or 0, reader.usage.context or 0
        asked, sent = turn.watch.draft.prompt.output_limit, turn.outgoing.output_limit
        if sent and written >= sent:
            return sent != asked and sent < turn.journal.conversation.serving.highest_limit
        if reader.reply.stopped_short:
            return context >= window * 0.98
        return abs(context - window) <= 1  # llama.cpp's Responses API calls every reply complete

    def _give_up(self, reader: Reader, cause: str) -> bool:
        self.has_wasted_a_reply = True
        self._turn.record_as_wasted(reader, self._seconds)
        self._turn.journal.notice("retry", f"{cause}. Made room, and asked for the reply again.")
        return True

    def record_any_refusal(self, reader: Reader) -> None:
        if error := reader.reply.error:
            prompt, journal = self._turn.watch.draft.prompt, self._turn.journal
            journal.refusal(*explain(reader.status, error, read_overflow(error), prompt, journal.conversation))
