"""Plays a written story again, and shortens one that fails."""

from contextlib import closing

from .moves import Story
from .prompt import Fault


def as_a_command(moves):
    lines = "".join(f"    {move};\n" for move in moves)
    return f'To play it again:\n\nPYTHONPATH=tests python -m lab.machine "\n{lines}"'


def parse(text):
    return [move.strip() for move in text.split(";") if move.strip()]


def play(moves):
    """Raise the story's first fault. Its first move names the API, and says "header" or "no_header"."""
    with closing(Story(*moves[0].split())) as story:
        for move in moves[1:]:
            story.play(move)
        story.finish()


def fault_of(moves):
    try:
        play(moves)
    except Fault as fault:
        return fault
    return None


def shortened(moves, rule):
    """Leave out moves, many at a time and then one by one, for as long as the same rule is broken."""
    length = len(moves) // 2
    while length:
        at = 1
        while at < len(moves):
            fewer = moves[:at] + moves[at + length :]
            fault = fault_of(fewer)
            if fault and fault.rule == rule:
                moves = fewer
            else:
                at += length
        length //= 2
    return moves
