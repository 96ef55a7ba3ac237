"""Carries one chat request to the server, and its answer back to the agent."""

import json
from contextlib import nullcontext

import httpx
from aiohttp import web

from ..conversation.answer import events_by_chunk, is_stream, read_whole
from ..conversation.draft import Request
from ..conversation.service import Service
from ..conversation.setbacks import Setbacks
from ..conversation.turn import Outgoing, begin
from ..dialects.base import Reader
from ..status import describe_progress
from ..upstream import Refusal, answer_headers
from ..watchdog.prompts import REPLY_STARTS_AGAIN
from .downstream import Downstream


class Exchange:
    def __init__(self, service: Service, request: Request, raw: bytes, agent: Downstream) -> None:
        self._service, self._request, self._raw, self._agent = service, request, raw, agent
        self._turn = begin(service, request, agent.expect_a_wait)
        self._setbacks = Setbacks(self._turn) if self._turn else None

    async def run(self) -> web.StreamResponse:
        turn = self._turn
        try:
            if turn and (handover := await turn.handover_if_asked()):
                return await self._agent.send([self._request.dialect.own_reply(self._request.body, handover)])
            if turn:
                await turn.prepare()
            while (response := await self._forward()) is None:
                pass  # the answer was of no use, and there is a better request now
            await self._agent.end(response)
            return response
        except Refusal as error:
            if turn:
                turn.journal.refusal(error.in_short, str(error))
            else:
                self._service.warn(str(error))
            return await self._agent.fail(error.status, str(error))
        finally:
            self._agent.close()
            if turn:
                turn.close()
                self._service.detach(turn.reflect())

    async def _forward(self) -> web.StreamResponse | None:
        turn, reader = self._turn, self._request.dialect.reader()
        outgoing = turn.outgoing if turn else Outgoing(self._request.body, {})
        is_unchanged = outgoing.body is self._request.body and not outgoing.extras
        raw = self._raw if is_unchanged else json.dumps(outgoing.body | outgoing.extras).encode()
        try:
            with turn.journal.showing(lambda: describe_progress(reader.progress)) if turn else nullcontext():
                async with self._service.upstream.send(self._request.route, raw) as answer:
                    if is_stream(answer):
                        return await self._relay(answer, reader, outgoing)
                    whole = await read_whole(answer, reader)
        except httpx.HTTPError as error:
            if self._agent.stream is None:
                raise self._service.upstream.unreachable(error) from error
            return self._agent.break_off()
        if await self._is_retried(reader):
            return None
        return await self._agent.send_whole(answer.status_code, whole, answer_headers(answer))

    async def _relay(self, answer: httpx.Response, reader: Reader, outgoing: Outgoing) -> web.StreamResponse | None:
        headers, chunks = answer_headers(answer), events_by_chunk(answer)
        held: list[bytes] = []
        try:
            async for events in chunks:
                if not reader.usage.prompt_ms and await self._is_stopped_at_its_start(answer):
                    return None
                ready: list[bytes] = []
                for event in events:
                    if reader.event(event) not in outgoing.extras:
                        held.append(event)
                    if not (self._setbacks and self._setbacks.holds_back(reader)):
                        ready += held
                        held = []
                if self._turn and (ready or held) and not reader.usage.prompt_ms:
                    # Where the server does not time its reading, the wait for its first event stands in.
                    reader.usage.prompt_ms = self._turn.seconds_since_sent * 1000
                if ready:
                    await self._agent.relay(ready, headers)
                if reader.finished or reader.reply.error:
                    break
                if held:
                    self._agent.keep_waiting()
            else:
                reader.finished = True
            if await self._is_retried(reader):
                return await self._start_again(reader)
            response = await self._agent.relay(held, headers)
            async for events in chunks:
                await self._agent.relay(events, headers)
            return response
        except BaseException:
            self._record(reader)
            raise

    async def _is_stopped_at_its_start(self, answer: httpx.Response) -> bool:
        if self._turn and self._setbacks:
            with self._service.surviving(Refusal):
                if await self._setbacks.window_is_too_small():
                    await answer.aclose()
                    await self._turn.prepare()
                    return True
        return False

    async def _start_again(self, given_up: Reader) -> web.StreamResponse | None:
        """None if the next reply can follow in this stream. If not, the agent's own retry finds the room."""
        if self._setbacks and self._setbacks.has_begun_to_act(given_up):
            return self._agent.break_off()
        await self._agent.start_again(REPLY_STARTS_AGAIN if given_up.reply.text or given_up.reply.reasoning else "")
        return None

    async def _is_retried(self, reader: Reader) -> bool:
        """If not, the answer is recorded now: before the agent sees its end, and asks `lcs status`."""
        if self._setbacks:
            with self._service.surviving(Refusal):
                if await self._setbacks.wants_a_retry(reader):
                    return True
        self._record(reader)
        if self._setbacks:
            with self._service.surviving():
                self._setbacks.record_any_refusal(reader)
        return False

    def _record(self, reader: Reader) -> None:
        if self._turn:
            self._turn.record(reader)
