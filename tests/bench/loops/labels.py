"""Says, without the detector, whether a reply is a loop and where that starts."""

import re

MATCH = 20
COPIED = 0.9
LEAST_TOKENS = 300


def loop_start(reply):
    """Return the token at which the second round starts, or None if the reply is no loop.

    A loop ran to the limit, and has an end of at least 300 tokens of which nine tenths are copied, numbers aside:
    they lie in 20 characters that occurred before.
    """
    if reply.ended:
        return None
    text, tokens = "", []
    for delta, token in reply.deltas:
        for character in re.sub(r"\d", "0", delta):
            if character not in "0 " or not text.endswith(character):
                text += character
                tokens.append(token)
    is_copied = [False] * len(text)
    for at in range(len(text) - MATCH + 1):
        if text.find(text[at : at + MATCH]) < at:
            is_copied[at : at + MATCH] = [True] * MATCH
    # Each new character costs what nine copied ones earn, and the best total marks the start.
    start, total, best = None, 0, 0
    for at in reversed(range(len(text))):
        total += is_copied[at] - COPIED
        if total > best:
            start, best = tokens[at], total
    return start if start and reply.tokens - start >= LEAST_TOKENS else None
