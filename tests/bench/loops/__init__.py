"""How soon real loops are stopped, and how often real writing is, beside two other agents' rules."""

import json
import re
import sys
import time
from contextlib import closing
from functools import partial
from statistics import median

from littlecoder_status.watchdog.reply.repetition import RepetitionDetector, Stream

from . import replies, sound
from .labels import loop_start
from .others import ExactCycle, TenTimes
from .prompts import PROMPTS

RULES = {"lcs": RepetitionDetector, "oh-my-pi's rule": ExactCycle, "gemini-cli's rule": TenTimes}
BOUNDS = {Stream.REASONING: 1000, Stream.TEXT: 1000, Stream.CALLS: 2000}
"""The tokens from a loop's start within which nine in ten are to be stopped."""
FIRST_LIMIT = 1300
LEAST_LOOPS = 40
MOST_MICROSECONDS = 20


def stopped_at(rule, stream, reply):
    """Return the number of tokens after which the rule stops the reply, or None."""
    detector = rule(stream)
    if stream is Stream.CALLS:
        detector.feed(sound.write_call("", ended=False))
    for delta, tokens in reply.deltas:
        if detector.feed(json.dumps(delta, ensure_ascii=False)[1:-1] if stream is Stream.CALLS else delta):
            return tokens
    return None


def real_loops(prompts):
    """Return the start of each prompt's loop. One that lcs has not stopped yet is written on, up to the bound."""
    starts = {}
    with closing(replies.Writer()) as writer:
        for prompt in prompts:
            reply = writer.reply(prompt, FIRST_LIMIT)
            if not (start := loop_start(reply.up_to(FIRST_LIMIT))):
                continue
            starts[prompt] = start
            for stream, bound in BOUNDS.items() if prompt.held_out else []:
                while reply.tokens < start + bound and not (reply.ended or stopped_at(RULES["lcs"], stream, reply)):
                    reply = writer.reply(prompt, reply.tokens + 200)
    return starts


def delays(rule, stream, starts):
    """Return the tokens from each loop's start to its stop, for those that are stopped within the bound."""
    stops = {prompt: stopped_at(rule, stream, replies.saved(prompt)) for prompt in starts}
    return [stop - starts[prompt] for prompt, stop in stops.items() if stop and stop - starts[prompt] <= BOUNDS[stream]]


def touches(rule, stream, text):
    detector = rule(stream)
    return any(detector.feed(text[at : at + 128]) for at in range(0, len(text), 128))


def microseconds_per_delta(text, length):
    """Return the processor time for a delta of four characters, in the kilobyte that ends at `length`."""
    seconds, tries = 0, 10
    for _ in range(tries):
        detector = RepetitionDetector(Stream.TEXT)
        detector.feed(text[: length - 1000])
        start = time.process_time()
        for at in range(length - 1000, length, 4):
            assert not detector.feed(text[at : at + 4])
        seconds += time.process_time() - start
    return seconds / tries / 250 * 1e6


def measure(folder, recordings, only):
    prompts = [prompt for prompt in PROMPTS if re.search(only, prompt.name)]
    starts = real_loops(prompts)
    held_out = {prompt: start for prompt, start in starts.items() if prompt.held_out}
    yield f"loops: {len(starts)} of {len(prompts)} replies loop, {len(held_out)} held out", len(starts) >= LEAST_LOOPS
    for stream, bound in BOUNDS.items():
        found = {name: delays(rule, stream, held_out) for name, rule in RULES.items()}
        figures = ", ".join(f"{name} {len(its)} (median {median(its or [0]):.0f})" for name, its in found.items())
        figure = f"loops in {stream.name.lower()} stopped within {bound:,} tokens, of {len(held_out)}: {figures}"
        yield figure, len(found["lcs"]) >= 0.9 * len(held_out)

    if recorded := list(sound.recorded_replies(recordings)) if recordings else []:
        counts = {
            name: sum(any(touches(rule, *part) for part in reply.items()) for reply in recorded)
            for name, rule in RULES.items()
        }
        yield f"recorded replies touched, of {len(recorded):,}: {_listed(counts)}", not counts["lcs"]
    else:
        print("       For recorded replies, name their folder: scripts/bench loops FOLDER", file=sys.stderr)

    files = sound.files(held_out=True)
    calls = {path: sound.write_call(text) for path, text in files.items()}
    touched = {
        name: [path for path in calls if touches(rule, Stream.CALLS, calls[path])] for name, rule in RULES.items()
    }
    twice = [
        path for path in touched["lcs"] if touches(partial(RepetitionDetector, patient=True), Stream.CALLS, calls[path])
    ]
    counts = {name: len(paths) for name, paths in touched.items()}
    figure = f"files touched, of {len(files):,}: {_listed(counts)}; by lcs's patient try {len(twice)}"
    yield " ".join([figure, *touched["lcs"]]), counts["lcs"] <= len(files) / 1000 and not twice

    source = "".join(text for path, text in files.items() if path.endswith((".py", ".md")))
    early, late = (microseconds_per_delta(source, length) for length in (1000, 200_000))
    yield f"detector, per delta: {early:.1f} µs at 1 KB, {late:.1f} µs at 200 KB", max(early, late) < MOST_MICROSECONDS


def _listed(counts):
    return ", ".join(f"{name} {count}" for name, count in counts.items())
