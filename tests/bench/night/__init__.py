"""A night of tasks that nobody watches, with a model and a server that misbehave."""

import re
import subprocess
from collections import Counter
from contextlib import closing

from lab.apis import APIS
from lab.product import Served

from .agents import Pi, ScriptedAgent
from .faults import MAY_BE_MEANT, NONE, SHORT_NIGHT, planned
from .server import NEARLY_FULL, NightServer, answer_to

TASKS, SHORT_TASKS, SEED = 200, 12, 1
FINISHED, NAMED, STANDS = "finished", "ended and named", "left as the model's answer and logged"
LOST, UNNAMED = "lost although curable", "ended without a name"


def measure(folder, only, lcs):
    if re.search(only, "scripted"):
        with closing(NightServer()) as server, closing(Served(server.url, command=lcs)) as served:
            agents = [ScriptedAgent(served.url, api) for api in APIS]
            outcomes = _night(server, agents, TASKS, planned(TASKS, SEED), lcs)
            yield _figure("night, scripted", server, outcomes), _is_met(outcomes)
    for name, wrapper in [("pi under lcs", [lcs, "run", "--"]), ("pi alone", [])]:
        if re.search(only, name):
            with closing(NightServer()) as server:
                agents = [Pi(folder / name, server.url, wrapper)]
                outcomes = _night(server, agents, SHORT_TASKS, SHORT_NIGHT, lcs if wrapper else None)
                yield _figure(f"short night, {name}", server, outcomes), _is_met(outcomes) or not wrapper


def _night(server, agents, tasks, faults, lcs):
    """Give each agent its share of the tasks, and count their outcomes."""
    outcomes, put_off = Counter(), []
    for task in range(1, tasks + 1):
        agent = agents[(task - 1) * len(agents) // tasks]
        fault = faults.get(task)
        if fault and fault.kind == "end of the window":  # only a window that is nearly full has its end in reach
            put_off.append(fault)
            fault = None
        if put_off and not fault and server.seen and server.seen[-1].prompt >= NEARLY_FULL:
            fault = put_off.pop()
        server.begin(task, fault)
        is_incurable = fault is not None and fault.gives_way_to == NONE
        logged = _log(lcs) if is_incurable else []
        told = agent.work_on(task, fault)
        if answer_to(task) in told:
            outcome = FINISHED
        elif is_incurable:
            outcome = _end_of(fault, told, "\n".join(line for line in _log(lcs) if line not in logged))
        else:
            outcome = LOST
        outcomes[outcome] += 1
        if fault or outcome != FINISHED:
            written = sum(seen.output for seen in server.seen)
            detail = f": {told[-200:]!r}" if outcome in (LOST, UNNAMED) else ""
            print(f"       task {task} ({fault or 'no fault'}): {outcome}, {written} tokens{detail}", flush=True)
    server.begin(0, None)
    if put_off:
        print(f"       the window was not nearly full again, so {len(put_off)} of the faults never came", flush=True)
    return outcomes


def _log(lcs):
    return subprocess.run([lcs, "log"], capture_output=True, encoding="utf-8").stdout.splitlines() if lcs else []


def _end_of(fault, told, logged):
    if fault.kind in MAY_BE_MEANT:
        return STANDS if re.search("at a colon|a call as text", logged) else UNNAMED
    name = "grammar" if fault.kind == "refused schema" else "lcs ended"
    return NAMED if name in told and name in logged else UNNAMED


def _is_met(outcomes):
    return outcomes.keys() <= {FINISHED, NAMED, STANDS}


def _figure(name, server, outcomes):
    listed = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    return (
        f"{name}: {listed}; {server.wasted:,} of {server.written:,} tokens written in vain, {server.read:,} read "
        "(target: none lost, and none without a name)"
    )
