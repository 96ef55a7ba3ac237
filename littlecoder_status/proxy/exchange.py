"""Carries one chat request to the server, and its answer back to the agent."""

import json
import time
from contextlib import nullcontext

import httpx
from aiohttp import web

from ..answer import events_by_chunk, is_stream, read_whole
from ..conversation import setbacks, way
from ..conversation.ahead import handover_if_asked
from ..conversation.draft import Request
from ..conversation.service import Service
from ..conversation.turn import Outgoing
from ..dialects.base import Reader
from ..dialects.sse import Splitter
from ..status import describe_progress
from ..upstream import Refusal, answer_headers
from ..watchdog.prompts import REPLY_STARTS_AGAIN
from .downstream import Downstream


class Exchange:
    def __init__(self, service: Service, request: Request, raw: bytes, agent: Downstream) -> None:
        self._service, self._request, self._raw, self._agent = service, request, raw, agent
        self._turn = way.begin(service, request, agent.expect_a_wait)

    async def run(self) -> web.StreamResponse:
        turn = self._turn
        try:
            if turn and (handover := await handover_if_asked(turn)):
                reply = self._request.dialect.own_reply(self._request.body, handover)
                return await self._agent.relay(Splitter().feed(reply))
            if turn:
                await way.prepare(turn)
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
                way.end(turn)

    async def _forward(self) -> web.StreamResponse | None:
        turn, reader = self._turn, self._request.dialect.reader()
        outgoing = turn.outgoing if turn else Outgoing(self._request.body)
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
                if not reader.usage.prompt_ms and await self._is_stopped_at_its_start(answer, reader):
                    return None
                ready: list[bytes] = []
                for event in events:
                    if reader.event(event) not in outgoing.extras:
                        held.append(event)
                    if not (self._turn and setbacks.must_wait(self._turn, reader)):
                        ready += held
                        held = []
                if self._turn and (ready or held) and not reader.usage.prompt_ms:
                    # Where the server does not time its reading, the wait for its first event stands in.
                    reader.usage.prompt_ms = (time.monotonic() - self._turn.sent_at) * 1000
                if ready:
                    await self._agent.relay(ready, headers)
                if reader.finished or reader.reply.error:
                    break
                if held:
                    self._agent.keep_waiting()
            else:
                reader.finished = True
            has_begun_to_act = self._turn is not None and setbacks.has_begun_to_act(self._turn, reader)
            if await self._is_retried(reader):
                # A second reply cannot follow half a call. Then the agent's own retry finds the room.
                if has_begun_to_act:
                    return self._agent.break_off()
                await self._agent.start_again(REPLY_STARTS_AGAIN if reader.reply.text or reader.reply.reasoning else "")
                return None
            response = await self._agent.relay(held, headers)
            async for events in chunks:
                await self._agent.relay(events, headers)
            return response
        except BaseException:
            if self._turn:
                way.record(self._turn, reader)
            raise

    async def _is_stopped_at_its_start(self, answer: httpx.Response, reader: Reader) -> bool:
        with self._service.surviving(Refusal):
            if self._turn and (setback := await setbacks.setback_at_the_start(self._turn)):
                await answer.aclose()
                await way.try_again(self._turn, setback, reader)
                return True
        return False

    async def _is_retried(self, reader: Reader) -> bool:
        """If not, the answer is recorded now: before the agent sees its end, and asks `lcs status`."""
        if not (turn := self._turn):
            return False
        with self._service.surviving(Refusal):
            if (setback := await setbacks.setback_of(turn, reader)) and await way.try_again(turn, setback, reader):
                return True
        way.record(turn, reader)
        with self._service.surviving():
            setbacks.record_any_refusal(turn, reader)
        return False
