"""Other agents' rules, written from their descriptions, as baselines."""

from collections import Counter


class ExactCycle:
    """oh-my-pi's rule: the last 4,096 characters end in an exact cycle.

    The least length and number of rounds are our choice. The agent itself does not apply it to arguments.
    """

    TAIL, LEAST_LENGTH, ROUNDS, STRIDE = 4096, 180, 4, 128

    def __init__(self, stream):
        self._tail, self._unchecked = "", 0

    def feed(self, text):
        self._tail = (self._tail + text)[-self.TAIL :]
        self._unchecked += len(text)
        if self._unchecked < self.STRIDE:
            return False
        self._unchecked = 0
        tail, end = self._tail, self._tail[-16:]
        earlier = len(tail) - len(end)
        while (earlier := tail.rfind(end, 0, earlier + len(end) - 1)) >= 0:
            period = len(tail) - len(end) - earlier
            length = max(self.LEAST_LENGTH, self.ROUNDS * period)
            if length > len(tail):
                break
            if tail[-length:-period] == tail[period - length :]:
                return True
        return False


class TenTimes:
    """gemini-cli's rule: the same 50 characters occur ten times. The agent's exceptions to it are left out."""

    LENGTH, TIMES = 50, 10

    def __init__(self, stream):
        self._tail, self._counts = "", Counter()

    def feed(self, text):
        text = self._tail + text
        self._tail = text[1 - self.LENGTH :]
        chunks = [text[at : at + self.LENGTH] for at in range(len(text) - self.LENGTH + 1)]
        self._counts.update(chunks)
        return any(self._counts[chunk] >= self.TIMES for chunk in chunks)
