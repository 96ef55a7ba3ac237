"""What lcs did for a conversation, and what that cost. It takes no credit for the server's own cache."""

from ..store import Store
from ..store.events import Event, EventKind
from ..store.records import Conversation, Response
from ..text import about, counted, tokens


def balance(store: Store, conversation: Conversation, since: float = 0) -> list[str]:
    """Return a sentence for each thing that lcs did, and one for the cost. Return none if it only forwarded."""
    responses = [response for response in store.responses(conversation.id) if response.at >= since]
    events = [event for event in store.events(conversation.id) if event.at >= since]
    turns = [response for response in responses if response.kind == "turn"]
    sentences = []

    if too_large := [turn for turn in turns if turn.kept_out and _size_without_lcs(turn) >= turn.n_ctx]:
        share = f"{len(too_large)} of {counted(len(turns), 'request')}"
        sentences.append(f"By its estimate, {share} would not have fitted the window as the agent sent them.")
    if compactions := [event for event in events if event.kind is EventKind.COMPACTION]:
        summarised = {revision.turn for revision in store.revisions.of(conversation.id) if revision.method == "summary"}
        summarised |= {response.turn for response in responses if response.kind == "summary"}
        unsummarised = sum(event.turn not in summarised for event in compactions)
        sentences.append(f"It made {counted(len(compactions), 'compaction')}, {unsummarised} without a summary.")
    if turns and turns[-1].kept_out:
        sentences.append(f"It kept about {tokens(turns[-1].kept_out)} tokens out of the latest request.")
    if read_ahead := sum(response.usage.input or 0 for response in responses if response.kind == "idle"):
        sentences.append(f"It had the server read {tokens(read_ahead)} tokens ahead, between your messages.")
    if sentences:
        sentences.append(_describe_cost(responses, events))
    if rescues := [event for event in events if event.kind in (EventKind.RESCUE, EventKind.GAVE_UP)]:
        sentences.append(_describe_rescues(rescues))
    return sentences


def _describe_rescues(events: list[Event]) -> str:
    """Return what went wrong with replies, and what that cost. What a runaway would have cost is not known."""
    failed = {event.turn for event in events if event.kind is EventKind.GAVE_UP}
    count = len({event.turn for event in events})
    replies = "1 reply" if count == 1 else f"{count} replies"
    outcome = f"It stepped in on {replies}" + (f", and had to end {len(failed)}." if failed else ".")
    if lost := sum(event.tokens or 0 for event in events):
        seconds = sum(event.seconds or 0 for event in events)
        return f"{outcome} About {tokens(lost)} tokens ({about(seconds)}) were spent in vain."
    return outcome


def _size_without_lcs(turn: Response) -> int:
    return (turn.usage.prompt or 0) + turn.kept_out


def _describe_cost(responses: list[Response], events: list[Event]) -> str:
    summaries = [response for response in responses if response.kind == "summary"]
    compacted_in = {event.turn for event in events if event.kind is EventKind.COMPACTION}
    misses = [event for event in events if event.kind is EventKind.MISS and event.turn in compacted_in]
    items = []
    if summaries:
        items.append("1 summary" if len(summaries) == 1 else f"{len(summaries)} summaries")
    if misses:
        items.append(f"{tokens(sum(miss.tokens or 0 for miss in misses))} tokens read again after compactions")
    if any(response.usage.cache_read is None for response in responses) and compacted_in:
        return (
            f"What it cost is not known{', beyond ' + items[0] if items else ''}: the server reports no cached tokens."
        )
    if not items:
        return "It cost you no wait for a summary, and none for tokens that were read again."
    seconds = sum(summary.seconds or 0 for summary in summaries) + sum(miss.seconds or 0 for miss in misses)
    wait = about(seconds) if all(miss.seconds is not None for miss in misses) else "a wait"
    return f"It cost you {wait}, for {' and '.join(items)}."
