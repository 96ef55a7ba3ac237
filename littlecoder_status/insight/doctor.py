"""The checks of `lcs doctor`, against the real server and the real store."""

import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing, suppress
from dataclasses import dataclass
from typing import Literal

import httpx

from ..dialects import CHAT
from ..dialects.reader import Reader
from ..dialects.values import Json
from ..line import WindowSource
from ..probes import tokenizer
from ..probes.api import LOAD_SECONDS, objects
from ..probes.server import Server
from ..run_folder import RunFolder
from ..settings import Settings
from ..status import KEEP_CHECKPOINTS
from ..store import Store
from ..store.database import Database, StoreError
from ..store.proxies import Proxy
from ..text import excerpt
from ..upstream import Unreachable, Upstream, choose_window, read_to_the_end
from ..watchdog.meter import Usage
from ..watchdog.window import FEWEST_TOKENS_TO_ASK_FOR

_PROMPT = "This is lcs doctor, checking that the prompt cache works. " * 16


@dataclass(frozen=True)
class Check:
    verdict: Literal["ok", "note", "FAIL"]
    subject: str
    finding: str


class Failed(Exception):
    """The failure of a check that the later ones depend on. The message includes the remedy."""


def running_proxy(settings: Settings, *, upstream_flag: bool) -> Proxy | None:
    """Return the proxy of this run, or else that of the latest conversation, or else any."""
    with suppress(StoreError), closing(Database(settings.store_path, patience=2)) as database:
        store = Store(database)
        proxies = store.proxies.running()
        if upstream_flag:
            proxies = [proxy for proxy in proxies if proxy.settings["upstream"] == settings.upstream]
        folder = RunFolder.own()
        latest = store.latest()
        preferred = folder.run if folder else latest and latest.visit.run
        return max(proxies, key=lambda proxy: proxy.run == preferred, default=None)
    return None


def check_settings(from_shell: Settings, proxy: Proxy | None, *, upstream_flag: bool) -> Iterator[Check]:
    """Yield each setting with its origin. A running proxy's settings override those of this shell."""
    settings = from_shell.model_copy(update=proxy.settings) if proxy else from_shell
    if proxy:
        command = f"lcs run -- {proxy.agent}" if proxy.agent else "lcs serve"
        yield Check("ok", "proxy", f"`{command}` is running, and these are its settings")
    else:
        yield Check("note", "proxy", "none is running, so these are the settings that one would get from this shell")
    for field, variable in Settings.model_fields.items():
        value = getattr(settings, field)
        origin = "from the environment" if field in from_shell.model_fields_set else "the default"
        if field == "upstream" and upstream_flag:
            origin = "from --upstream"
        if value != getattr(from_shell, field):
            origin = f"in the running proxy; this shell has {_format_setting(getattr(from_shell, field))}"
        yield Check("ok", "setting", f"{variable.alias}={_format_setting(value)}, {origin}")
    if settings.compact_at is None:
        yield Check("note", "setting", "these switch the watchdog off")


def _format_setting(value: object) -> str:
    if value is None:
        return "(probed)"
    return f"{value:g}" if isinstance(value, bool | float) else str(value)


def check_store(settings: Settings) -> Check:
    try:
        with closing(Database(settings.store_path, patience=2)) as database:
            database.check()
    except StoreError as error:
        return Check("FAIL", "store", str(error))
    return Check("ok", "store", f"{settings.store_path} is sound and writable")


async def check_server(settings: Settings, model: str | None, key: str | None) -> AsyncIterator[Check]:
    credentials = {"authorization": f"Bearer {key}"} if key else {}
    try:
        async with aclosing(Upstream(settings.upstream)) as upstream:
            await upstream.check()
            server = await upstream.probe(credentials, model)
            request = {"model": model or await _default_model(server), "max_tokens": FEWEST_TOKENS_TO_ASK_FOR}
            request |= {"messages": [{"role": "user", "content": f"{secrets.token_hex(4)} {_PROMPT}"}]}
            if server.traits.reads_ahead:
                request |= {"ignore_eos": True, "return_progress": True, "stream": True}
            first, second = await _send_test_request(server, request), await _send_test_request(server, request)
            yield Check("ok", "server", f"{settings.upstream} answers")
            server = await upstream.probe(credentials, model)  # the request may have loaded the model
            yield _check_window(settings, server)
            yield _check_counting(settings, await server.count(request), first.usage.prompt)
            yield _check_cache(second.usage)
            if first.made_a_checkpoint:
                yield Check("note", "cache", f"This model resumes only at a checkpoint. {KEEP_CHECKPOINTS}")
    except (Unreachable, Failed) as error:
        yield Check("FAIL", "server", str(error))


async def _default_model(server: Server) -> str:
    if not server.window and type(server) is not Server:
        raise Failed("This server loads models on demand. Name the one to check with --model.")
    listed = objects((await server.api.get("/v1/models")).get("data"))
    return str(listed[0].get("id")) if listed else "default"


async def _send_test_request(server: Server, request: Json) -> Reader:
    api, reader = server.api, CHAT.reader()
    try:
        url = f"{api.root}/v1{CHAT.path}"
        response = await api.client.post(url, json=request, headers=api.credentials, timeout=LOAD_SECONDS)
    except httpx.HTTPError as error:
        raise Failed(f"A small chat request got no answer ({type(error).__name__}). See the server's log.") from error
    if not response.is_success:
        remedies = {401: "Give its key with --api-key.", 503: "It may still be loading: try again."}
        remedy = remedies.get(response.status_code, "Check --upstream and --model, and the server's log.")
        raise Failed(f"A small chat request got {response.status_code}: {excerpt(response.text, 160)}. {remedy}")
    await read_to_the_end(response, reader)
    return reader


def _check_window(settings: Settings, server: Server) -> Check:
    size, source = choose_window(settings, server)
    if source is WindowSource.ASSUMED:
        return Check("FAIL", "window", f"The server gives none, so {size} is assumed. Set LITTLE_CODER_CONTEXT_WINDOW.")
    if server.window and size > server.window:
        return Check("FAIL", "window", f"{source} says {size}, but the server has {server.window}. Unset or lower it.")
    return Check("ok", "window", f"{size} tokens, from {source}")


def _check_counting(settings: Settings, counted: int | None, reported: int | None) -> Check:
    if reported is None:
        return Check("FAIL", "counting", "The server reports no usage, so the line will show ?. Upgrade the server.")
    if counted == reported:
        return Check("ok", "counting", f"exact: {counted} tokens counted, {reported} read")
    if counted is not None:
        remedy = "If something between lcs and the server changes prompts, lower LITTLE_CODER_COMPACT_AT_PERCENT."
        return Check("FAIL", "counting", f"The server counted {counted} tokens, and then read {reported}. {remedy}")
    if tokenizer.load(settings.vocabulary_path):
        return Check("note", "counting", "this server cannot count, so lcs estimates with tiktoken")
    return Check("FAIL", "counting", "This server cannot count, so lcs estimates by bytes. Run `lcs fetch-tokenizer`.")


def _check_cache(repeated: Usage) -> Check:
    if repeated.cache_read is None:
        return Check("note", "cache", "unknown: this server reports no cached tokens")
    finding = f"a repeated prompt reused {repeated.cache_read} of {repeated.prompt} tokens"
    if repeated.cache_read * 2 >= (repeated.prompt or 0):
        return Check("ok", "cache", finding)
    remedy = "Drop --no-cache-prompt; hybrid and sliding-window models need --ctx-checkpoints or --swa-full."
    return Check("FAIL", "cache", f"{finding.capitalize()}. {remedy}")
