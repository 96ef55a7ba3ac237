"""Probes a llama-server that has one model."""

from dataclasses import dataclass, replace
from typing import Self

from .api import Api, Json, number, objects
from .server import Server, Slot, Traits

_TRAITS = Traits(
    reports_progress=True,
    reads_ahead=True,
    counts_every_api=True,
    reports_truly=True,
    takes_only_functions=True,
    has_a_thinking_budget=True,
)


def window_in(props: Json) -> int | None:
    return number(props, "default_generation_settings", "n_ctx") or number(props, "n_ctx")


def _slot(state: Json) -> Slot:
    task = state.get("id_task")
    next_token = state.get("next_token")
    return Slot(
        id=number(state, "id") or 0,
        task=task if isinstance(task, int) and task >= 0 else None,
        is_busy=bool(state.get("is_processing") or state.get("state")),  # ik_llama.cpp has only the latter
        written=number(next(iter(objects(next_token)), next_token), "n_decoded") or 0,
        held=number(state, "n_prompt_tokens"),
    )


@dataclass(frozen=True)
class LlamaCpp(Server):
    template: str = ""
    """Its chat template, which changes if the user loads another model under the same name."""

    source = "llama.cpp /props"

    @property
    def traits(self) -> Traits:
        return _TRAITS if self.window else Traits()

    @classmethod
    async def probe(cls, api: Api, model: str | None) -> Server | None:
        props = await api.get("/props")
        if not window_in(props):
            return None
        is_ik_llama = "system_prompt" in props and "model_name" in props
        return (IkLlama if is_ik_llama else LlamaCpp)(api, model).with_props(props)

    def with_props(self, props: Json) -> Self:
        modalities = props.get("modalities")
        takes_attachments = any(modalities.values()) if isinstance(modalities, dict) else True
        slots = number(props, "total_slots") or 1
        template = str(props.get("chat_template") or "")
        return replace(
            self, window=window_in(props), slots=slots, takes_attachments=takes_attachments, template=template
        )

    async def is_loaded(self) -> bool:
        props = await self.api.get_afresh(f"/props{self.query}")
        return bool(window_in(props)) and not props.get("is_sleeping")

    async def slot_states(self) -> list[Slot]:
        states = objects((await self.api.get_afresh(f"{self.prefix}/slots{self.query}")).get("items"))
        return [_slot(state) for state in states]

    @property
    def query(self) -> str:
        """The query string that selects the model. It is empty where there is only one."""
        return ""

    async def render(self, chat_request: Json) -> str | None:
        prompt = (await self.api.post(f"{self.prefix}/apply-template", chat_request)).get("prompt")
        return prompt if isinstance(prompt, str) else None

    async def prints_signatures(self) -> bool | None:
        """Try whether a template option replaces the printed tools. llama.cpp does not promise that."""
        known = self.learnt.prints_signatures
        if self.template not in known:
            tool = {"name": "probe", "description": "DEFINITION", "parameters": {"type": "object", "properties": {}}}
            request = {"model": self.model, "messages": [{"role": "user", "content": "."}]}
            with_a_tool = request | {"tools": [{"type": "function", "function": tool}]}
            if await self.render(with_a_tool) is None:
                return None
            options = {"tools": [{"type": "function", "function": "probe() SIGNATURE"}]}
            prompt = await self.render(with_a_tool | {"chat_template_kwargs": options}) or ""
            known[self.template] = "probe() SIGNATURE" in prompt and "DEFINITION" not in prompt
        return known[self.template]

    async def options_against_thinking(self, chat_request: Json, slack: int) -> Json:
        # Some templates say at their start whether to think, and a change there would lose the cache.
        options = chat_request.get("chat_template_kwargs") or {}
        switched_off = {"chat_template_kwargs": options | {"enable_thinking": False}}
        usual = await self.render(chat_request)
        without = await self.render(chat_request | switched_off)
        return switched_off if usual and without and usual != without and without.startswith(usual[:-slack]) else {}

    async def count(self, chat_request: Json) -> int | None:
        if (prompt := await self.render(chat_request)) is None:
            return None
        question = {"model": self.model, "content": prompt, "add_special": True}
        tokens = (await self.api.post(f"{self.prefix}/tokenize", question)).get("tokens")
        return len(tokens) if isinstance(tokens, list) else None


class IkLlama(LlamaCpp):
    """A fork that shifts its context by default, where llama.cpp refuses the request."""

    source = "ik_llama.cpp /props"
    truncates_prompts = True
