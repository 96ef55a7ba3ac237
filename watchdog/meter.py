"""What one response cost. None stands for a number that the server did not give."""

from dataclasses import dataclass


@dataclass
class Usage:
    """The token counts of one response."""

    input: int | None = None
    """The tokens that were read afresh. Where `cache_read` is unknown, it is the whole prompt."""
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    prompt_ms: float | None = None
    output_ms: float | None = None
    """The server's time for writing. If it is None, `prompt_ms` is our own wait for the first event."""

    @property
    def prompt(self) -> int | None:
        return None if self.input is None else self.input + (self.cache_read or 0) + (self.cache_write or 0)

    @property
    def context(self) -> int | None:
        return None if self.prompt is None else self.prompt + (self.output or 0)

    def take_the_cache_out_of_the_input(self) -> None:
        """Correct the counts of a server whose input tokens include the cached ones."""
        if self.input is not None and self.cache_read and self.input >= self.cache_read:
            self.input = max(self.input - self.cache_read - (self.cache_write or 0), 0)


@dataclass(frozen=True)
class Speed:
    """The server's speed in tokens a second, by its own timings."""

    reading: float | None = None
    writing: float | None = None

    @classmethod
    def of(cls, read: int | None, read_ms: float | None, written: int | None, written_ms: float | None) -> "Speed":
        """Return the speed for these counts and times. The first token counts as reading, not as writing."""
        reading = read / read_ms * 1000 if read and read_ms else None
        writing = written / written_ms * 1000 if written and written > 1 and written_ms else None
        return cls(reading, writing)


@dataclass(frozen=True)
class Progress:
    """How far the server is through the tokens that it has to read afresh."""

    done: int
    total: int
    seconds: float

    @property
    def seconds_left(self) -> float | None:
        return self.seconds / self.done * (self.total - self.done) if self.done > 0 else None
