"""Probes llama-swap. A question about a model swaps it in, so we ask only about the one that the request will use."""

from dataclasses import dataclass, replace

from .api import LOAD_SECONDS, Api, Json, number, objects, quoted
from .llamacpp import LlamaCpp, window_in
from .server import Server
from .vllm import Vllm


@dataclass(frozen=True)
class LlamaSwap(LlamaCpp):
    target: str = ""
    """The model that answers: the requested one, unless that is a selector or an alias."""

    source = "llama-swap, /upstream/<model>/props"

    @property
    def prefix(self) -> str:
        return f"/upstream/{quoted(self.target)}"

    @classmethod
    async def probe(cls, api: Api, model: str | None) -> Server | None:
        listed = objects((await api.get("/v1/models")).get("data"))
        if not any(entry.get("owned_by") == "llama-swap" for entry in listed):
            return None
        if not model:
            return cls(api, model)
        server = cls(api, model, target=await _target_of(model, api))
        props = await api.get(f"{server.prefix}/props", LOAD_SECONDS)
        if window_in(props):
            return server.with_props(props)
        inner = Api(api.client, api.root + server.prefix, api.credentials, api.slow_routes)
        inner.unanswered = api.unanswered
        if vllm := await VllmInLlamaSwap.probe(inner, None):
            return replace(vllm, model=model)
        return OtherInLlamaSwap(inner, model, number(await _entry_of(model, api), "context_length"))

    async def is_loaded(self) -> bool:
        if self.target not in await _running(self.api):
            return False
        return not (await self.api.get_afresh(f"{self.prefix}/props")).get("is_sleeping")

    async def would_load(self, model: str) -> bool:
        return await _target_of(model, self.api) not in await _running(self.api)


class VllmInLlamaSwap(Vllm):
    source = "llama-swap, /upstream/<model>/v1/models"


class OtherInLlamaSwap(Server):
    source = "llama-swap's /v1/models"


async def _running(api: Api) -> list[object]:
    running = objects((await api.get_afresh("/running")).get("running"))
    return [entry.get("model") for entry in running if entry.get("state") in ("ready", "starting")]


async def _entry_of(model: str, api: Api) -> Json:
    listed = objects((await api.get("/v1/models")).get("data"))
    by_id = [entry for entry in listed if entry.get("id") == model]
    # By default an alias has no entry of its own.
    by_alias = [entry for entry in listed if model in (_details_of(entry).get("aliases") or ())]
    return next(iter(by_id + by_alias), {})


def _details_of(entry: Json) -> Json:
    meta = entry.get("meta")
    details = meta.get("llamaswap") if isinstance(meta, dict) else None
    return details if isinstance(details, dict) else {}


async def _target_of(model: str, api: Api) -> str:
    """Return the model that will run. A selector takes its first running target, or with `pin` its first."""
    entry = await _entry_of(model, api)
    details = _details_of(entry)
    if details.get("type") == "alias" and isinstance(details.get("modelID"), str):
        return str(details["modelID"])
    targets = details.get("targets")
    if details.get("type") != "selector" or not isinstance(targets, list) or not targets:
        return str(entry.get("id", model))
    running = [] if details.get("strategy") == "pin" else await _running(api)
    return str(next((target for target in targets if target in running), targets[0]))
