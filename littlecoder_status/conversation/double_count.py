"""Some servers of the Messages API count the cached tokens in `input_tokens` too, which that API does not."""

from ..probes.tokenizer import BYTES_PER_TOKEN
from ..watchdog.meter import Usage
from .counting import last_prompt, most_tokens
from .turn import Turn


def correct(usage: Usage, turn: Turn) -> None:
    """Where that is proven, take them out. Where it is only likely, the prompt's size is unknown."""
    service, conversation = turn.service, turn.journal.conversation
    memory = service.memory(conversation.id)
    doubted_before, memory.doubtful_input = memory.doubtful_input, None
    if not usage.input or not usage.prompt or not usage.cache_read or usage.input < usage.cache_read:
        return
    if not service.counts_cache_twice:
        last = last_prompt(conversation.last_turn, turn.draft.prompt, turn.history)
        known, at_most = last.tokens if last else 0, most_tokens(turn.draft.prompt, turn.history.view(), last)
        expected = known + (at_most - known) / BYTES_PER_TOKEN
        if abs(usage.prompt - expected) <= abs(usage.input - expected) or usage.prompt <= expected * 1.25:
            return
        was_the_whole_prompt = (
            doubted_before is not None and abs(usage.cache_read - doubted_before) < doubted_before / 20
        )
        if usage.prompt <= min(at_most, turn.journal.window.tokens) and not was_the_whole_prompt:
            memory.doubtful_input, usage.input = usage.input, None
            return
        service.counts_cache_twice = True
        turn.journal.log("usage", "The server counts cached tokens as input too, so lcs takes them out.")
    usage.take_the_cache_out_of_the_input()
