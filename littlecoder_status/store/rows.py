"""The store's column names, written out so that renaming a Python field cannot change the format."""

import json
import sqlite3
from typing import Any

from ..watchdog.meter import Usage
from .events import Event, EventKind
from .records import Activity, Contents, Conversation, Item, LastTurn, OfferedTool, Response, Serving, Totals, Visit

Columns = dict[str, Any]


def conversation(row: sqlite3.Row) -> Conversation:
    proxy_watches = dict(row).get("proxy_watches")
    return Conversation(
        id=row["id"],
        title=row["title"],
        started=row["started"],
        visit=Visit(
            active=row["active"],
            run=row["run"],
            agent=row["agent"],
            header=row["header"],
            reason=row["reason"],
            newest_mark=row["newest_mark"],
            tip=row["tip"],
            folder=row["folder"],
            profile=row["profile"],
            system=row["system"],
            tools=row["tools"],
            whole_system=row["whole_system"],
            nested=bool(row["nested"]),
            side=bool(row["side"]),
            metered_only=bool(row["metered_only"]),
        ),
        serving=Serving(row["model"], row["thinking"], row["n_ctx"], row["n_ctx_source"], row["highest_limit"] or 0),
        last_turn=LastTurn(
            relayed=row["relayed"],
            response_id=row["response_id"],
            awaits_tools=bool(row["awaits_tools"]),
            cache_hit=row["cache_hit"],
            context_tokens=row["context_tokens"],
            prompt_key=row["base_key"],
            prompt_length=row["base_length"] or 0,
            prompt_tokens=row["base_tokens"] or 0,
            ended_by_lcs=row["ended_by_lcs"],
        ),
        totals=Totals(
            responses=row["responses"] or 0,
            input=row["input"],
            output=row["output"],
            cache_read=row["cache_read"],
            cache_write=row["cache_write"],
            compactions=row["compactions"] or 0,
            trims=row["trims"] or 0,
        ),
        activity=Activity(row["activity"], row["activity_until"] or 0),
        turns=row["turns"] or 0,
        watchdog=row["watchdog"],
        pending=row["pending"],
        focus=row["focus"] or "",
        extra_mends=frozenset(json.loads(row["extra_mends"] or "[]")),
        revision=row["revision"],
        agents_summary=row["agents_summary"],
        refusal=row["refusal"],
        repeats=row["repeats"] or 0,
        proxy_watches=None if proxy_watches is None else bool(proxy_watches),
    )


def of_visit(visit: Visit) -> Columns:
    return {
        "active": visit.active,
        "run": visit.run,
        "agent": visit.agent,
        "header": visit.header,
        "reason": visit.reason,
        "newest_mark": visit.newest_mark,
        "tip": visit.tip,
        "folder": visit.folder,
        "profile": visit.profile,
        "system": visit.system,
        "tools": visit.tools,
        "whole_system": visit.whole_system,
        "nested": visit.nested,
        "side": visit.side,
        "metered_only": visit.metered_only,
    }


def of_serving(serving: Serving) -> Columns:
    return {
        "model": serving.model,
        "thinking": serving.thinking,
        "n_ctx": serving.n_ctx,
        "n_ctx_source": serving.n_ctx_source,
        "highest_limit": serving.highest_limit,
    }


def of_last_turn(turn: LastTurn) -> Columns:
    return {
        "relayed": turn.relayed,
        "response_id": turn.response_id,
        "awaits_tools": turn.awaits_tools,
        "cache_hit": turn.cache_hit,
        "context_tokens": turn.context_tokens,
        "base_key": turn.prompt_key,
        "base_length": turn.prompt_length,
        "base_tokens": turn.prompt_tokens,
        "ended_by_lcs": turn.ended_by_lcs,
    }


def of_tokens(usage: Usage) -> Columns:
    return {
        "input": usage.input,
        "output": usage.output,
        "cache_read": usage.cache_read,
        "cache_write": usage.cache_write,
    }


def of_response(response: Response) -> Columns:
    return of_tokens(response.usage) | {
        "at": response.at,
        "turn": response.turn,
        "kind": response.kind,
        "n_ctx": response.n_ctx,
        "compact_at": response.compact_at,
        "prompt_ms": response.usage.prompt_ms,
        "output_ms": response.usage.output_ms,
        "seconds": response.seconds,
        "awaits_tools": response.awaits_tools,
        "ran_away": response.ran_away,
    }


def response(row: sqlite3.Row) -> Response:
    return Response(
        turn=row["turn"],
        kind=row["kind"],
        n_ctx=row["n_ctx"],
        compact_at=row["compact_at"],
        usage=Usage(
            row["input"], row["output"], row["cache_read"], row["cache_write"], row["prompt_ms"], row["output_ms"]
        ),
        at=row["at"],
        seconds=row["seconds"],
        awaits_tools=None if row["awaits_tools"] is None else bool(row["awaits_tools"]),
        parts=json.loads(row["parts"]) if row["parts"] else None,
        kept_out=row["kept_out"] or 0,
        ran_away=bool(row["ran_away"]),
    )


def of_contents(contents: Contents) -> str:
    largest = [[item.part, item.label, item.tokens] for item in contents.largest]
    value: Columns = {"parts": contents.parts, "largest": largest, "dropped": contents.dropped}
    if contents.tools is not None:
        value["tools"] = [
            [tool.name, tool.namespace, tool.size, tool.saved, tool.form, tool.is_dropped] for tool in contents.tools
        ]
        value["called"] = sorted(contents.called)
    return json.dumps(value)


def contents(stored: str) -> Contents:
    value = json.loads(stored)
    dropped = [tuple(name) for name in value["dropped"]]
    largest = [Item(*item) for item in value["largest"]]
    tools = tuple(OfferedTool(*tool) for tool in value["tools"]) if "tools" in value else None
    return Contents(value["parts"], largest, dropped, tools, frozenset(value.get("called", [])))


def of_event(event: Event) -> Columns:
    return {
        "at": event.at,
        "turn": event.turn,
        "kind": f"{event.kind}:{event.cause}" if event.cause else event.kind,
        "text": event.text,
        "tokens": event.tokens,
        "seconds": event.seconds,
    }


def event(row: sqlite3.Row) -> Event:
    kind, _, cause = row["kind"].partition(":")
    return Event(row["turn"], EventKind(kind), row["text"], row["tokens"], row["seconds"], row["at"], cause or None)
