"""The hypothesis state machine, which draws the moves of a story."""

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from ..apis import APIS
from .moves import MISHAPS, REPLIES, Story
from .replay import as_a_command
from .server import OUTAGES


def one_of(*words):
    return st.sampled_from(words)


REPLY = one_of(*REPLIES)
END_OF_A_TASK = one_of("pause", "answer", "call")
SIZE = one_of("large", "medium", "small")
# Folding is nearly always enough. So a request or idle work has a summary written only when one is still pending.
SLOW_SUMMARY = one_of(
    "hold; compact",
    "restart; compact; hold; result small call",
    "restart; compact; summary_fails next; hold; result small pause",
    "hold; handover",
)
DURING_A_LOOP = one_of("stuck 1 small", "compact", "undo", "pin", "restart", "clear", "retry call", "switch_proxy")
AFTER_A_LOOP = one_of("go_on call", "say short pause", "retry esc", "rewind 1", "undo", "compact", "restart", "fork")


class Conversations(RuleBasedStateMachine):
    """Each rule plays one move, or a few that set the scene for the next."""

    def __init__(self, on_end):
        super().__init__()
        self._on_end = on_end
        self._story = None
        self._has_failed = False

    def _play(self, moves):
        self._guarded(lambda: [self._story.play(move) for move in moves.split("; ")])

    def _guarded(self, action):
        self._has_failed = True
        try:
            action()
        except Exception as error:
            error.add_note(as_a_command(self._story.moves))
            raise
        self._has_failed = False

    def teardown(self):
        if not self._story:
            return
        try:
            if not self._has_failed:
                self._guarded(self._story.finish)
        finally:
            self._story.close()
            self._on_end(self._story.moves)

    @initialize(
        api=one_of(*(api.name for api in APIS)),
        header=one_of("header", "no_header"),
        opening=one_of("task large answer; compact", "task medium pause", "pin; steps 4 large", "say long call"),
    )
    def begin(self, api, header, opening):
        self._story = Story(api, header)
        self._play(opening)

    @rule(size=one_of("short", "long"), reply=REPLY)
    def say(self, size, reply):
        self._play(f"say {size} {reply}")

    @rule(before=one_of("steps 3 large", "task large answer", "task medium pause", "say short esc"), reply=REPLY)
    def go_on(self, before, reply):
        self._play(f"{before}; go_on {reply}")

    @rule(size=SIZE | st.just("huge"), reply=REPLY)
    def result(self, size, reply):
        self._play(f"result {size} {reply}")

    @rule(size=SIZE, reply=END_OF_A_TASK)
    def task(self, size, reply):
        self._play(f"task {size} {reply}")

    @rule(move=one_of("fill", "fill; edit", "fill; undo", "fill; edit; undo", "edit; fill; undo"))
    def fold(self, move):
        self._play(move)

    @rule(size=SIZE)
    def loop(self, size):
        self._play(f"loop {size}")

    @rule(mishap=one_of(*MISHAPS), reply=one_of("call", "think", "answer", "pause"))
    def reply_goes_wrong(self, mishap, reply):
        self._play(f"goes_wrong {mishap} {reply}")

    @rule(size=SIZE, first=one_of(3, 9), meanwhile=DURING_A_LOOP, more=one_of(1, 6, 17), then=AFTER_A_LOOP)
    def get_stuck(self, size, first, meanwhile, more, then):
        self._play(f"stuck {first} {size}; {meanwhile}; stuck {more} {size}; {then}")

    @rule(kind=one_of(*OUTAGES), reply=one_of("call", "think", "answer", "pause"))
    def server_goes_away(self, kind, reply):
        self._play(f"outage {kind} {reply}")

    @rule(fails=one_of("second", "next"))
    def summarise_in_pieces(self, fails):
        self._play(f"restart; compact; away; summary_fails {fails}; say short call")

    @rule(move=one_of("rewind 1", "rewind 2", "rewind 4", "retry call", "retry pause", "retry esc", "fork", "resume"))
    def branch(self, move):
        self._play(move)

    @rule()
    def take_back_the_message_that_brought_a_summary(self):
        self._play("task medium answer; restart; compact; say short call; rewind 1")

    @rule(move=one_of("system_prompt", "system_prompt; result small pause", "thinking", "model joined", "model kept"))
    def change_the_setup(self, move):
        self._play(move)

    @rule(move=one_of("mcp_server", "mcp_server; steps 3 small", "mcp_server 24", "mcp_server 24; steps 3 small"))
    def change_the_tools(self, move):
        self._play(move)

    @rule(move=one_of("agent_compacts nothing", "agent_compacts last_turn", "agent_truncates 6", "away"))
    def change_the_history(self, move):
        self._play(move)

    @rule(move=one_of("restart", "switch_proxy", "summary_fails next", "summary_fails second", "release"))
    def mishap(self, move):
        self._play(move)

    @rule(move=SLOW_SUMMARY)
    def slow_summary(self, move):
        self._play(move)

    @rule(move=one_of("pin", "pin; pin", "unpin", "pin; compact; unpin; pin; fill; undo"))
    def pins(self, move):
        self._play(move)

    @rule(move=one_of("compact", "compact pause", "handover"))
    def have_a_summary_written(self, move):
        self._play(move)

    @rule(move=one_of("edit", "open_editor", "summary"))
    def see_the_summary(self, move):
        self._play(move)

    @rule(move=one_of("undo", "undo; undo", "clear"))
    def take_back(self, move):
        self._play(move)


def run(*, stories, steps, first_seed, on_end=lambda moves: None):
    """Raise the first fault, with its story in a note. hypothesis does not shrink it: `--shorten` does that faster."""
    chosen = settings(
        max_examples=stories,
        stateful_step_count=steps,
        phases=[Phase.generate],
        deadline=None,
        database=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        verbosity=Verbosity.quiet,
    )
    run_state_machine_as_test(seed(first_seed)(lambda: Conversations(on_end)), settings=chosen)
