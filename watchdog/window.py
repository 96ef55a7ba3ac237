"""The context window, and every budget that is a share of it. All are in tokens, unless their name says bytes."""

from dataclasses import dataclass, replace

from .bytes_per_token import CODE_BYTES_PER_TOKEN

FEWEST_TOKENS_TO_ASK_FOR = 2
"""Older llama-servers abort if a hybrid model gets the same prompt again after writing only one token."""


@dataclass(frozen=True)
class Window:
    """The size of a conversation's context window, and what is known of the room that its replies need."""

    tokens: int
    compact_at: float | None
    """The threshold in percent. It is None when automatic compaction is off."""
    longest_reply: int = 0
    """The size of the longest of the conversation's recent replies."""
    opening_bytes: int = 0
    """The size of the system prompt and the tools."""
    reply_room: int = 0
    """The room to leave for the retry of a reply that ran into the end of the window."""

    @property
    def limit(self) -> int:
        """The largest request that fits: it leaves a reserve for the reply."""
        return self.tokens - max(min(self.tokens // 16, 4096), self.least, self.reply_room)

    @property
    def least(self) -> int:
        """The least room that is of use to a reply, or to a history."""
        return min(256, self.tokens // 4)

    @property
    def threshold(self) -> float:
        return self.tokens if self.compact_at is None else self.tokens * self.compact_at / 100

    @property
    def compact_from(self) -> float:
        """The size at which a compaction is due: the threshold, or less to leave room for 1.1 longest replies."""
        if self.compact_at is None:
            return self.threshold
        return min(self.threshold, max(self.tokens - self.longest_reply * 1.1, self.tokens / 4))

    @property
    def enough_after_a_fold(self) -> float:
        """The size that folding and dropping must reach. It leaves a quarter of the window to work in."""
        return min(self.compact_from, self.limit) - self.tokens / 4

    @property
    def least_gain(self) -> float:
        """The least that a compaction must free to be worth its time."""
        return self.tokens * 0.05

    @property
    def rearm_below(self) -> float:
        """The size under which a paused watchdog is armed again."""
        return min(self.threshold - self.least_gain, self.limit)

    @property
    def summary(self) -> int:
        """The budget of a summary."""
        return min(max(self.tokens // 16, 256), 2048)

    @property
    def tail(self) -> int:
        """The budget of the recent turns that a compaction leaves as they are."""
        return self.tokens // 10

    @property
    def large_output_bytes(self) -> int:
        """The size in bytes from which an output counts as large: about a third of the tail."""
        return self.tail

    @property
    def handover_bytes(self) -> int:
        """The budget of a handover: about a fifth of the history's room, at four bytes a token."""
        return max(int(min(self.threshold, self.limit) - self.opening_bytes / 4), 0) * 4 // 5

    @property
    def pin_bytes(self) -> int:
        """The budget of the pins: an eighth of the window."""
        return self.tokens * CODE_BYTES_PER_TOKEN // 8

    @property
    def cut_bytes(self) -> int:
        """The most that is left of an output that the read-guard cuts."""
        return max(4096, self.tokens // 4)

    def is_filled_by(self, opening: int) -> bool:
        """Return whether an opening of this size leaves no useful room for a history."""
        return opening + self.least > self.limit

    def is_nearly_full(self, estimate: int) -> bool:
        """Return whether an estimate is so high that it may hide an overflow."""
        return estimate >= self.tokens * 0.6

    def after_a_truncated_reply(self, written: int, opening: int) -> "Window":
        """Return the window for the retry of a reply that ran into its end after `written` tokens.

        It compacts all that it can, and leaves twice that room, unless the history would then have almost none.
        """
        room = min(max(written * 2, self.tokens // 8), (self.tokens - opening) * 3 // 4)
        return replace(self, longest_reply=self.tokens, reply_room=room)

    def percent(self, tokens: float) -> str:
        return f"{tokens / self.tokens:.0%}"

    def output_limit(self, asked: int, highest: int, used: int, *, must_fit: bool) -> int:
        """Return the output limit to send.

        If the agent has lowered its limit, restore it as far as there is room. Lower it only for a server that insists.
        """
        room = self.tokens - used
        if must_fit and FEWEST_TOKENS_TO_ASK_FOR <= room < asked:
            return room
        return asked if self.compact_at is None else max(asked, min(highest, room))
