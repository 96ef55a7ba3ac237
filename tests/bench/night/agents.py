"""The agents that work through a night. Each returns the last thing that it was told about a task."""

import time

import httpx

from lab import homes, workload
from lab.agent import Agent, filler, tool
from lab.apis import CHAT, events_in, parsed

from .faults import READS
from .server import AWKWARD_TOOL, OUTPUT_LIMIT, WINDOW

RETRY_SECONDS = (0.1, 0.2, 0.4)
"""pi waits 2, 4 and 8 seconds. These are as much shorter as the outages are than one of half a minute."""
FAILED_CHECK = f"{filler(150, 'case')}\n1 failed"
ENDS = (b"[DONE]", b"event: message_stop", b"event: response.completed", b"event: response.incomplete")


def instruction(task):
    return f"Task {task}: read its {READS} parts, and tell me what you find."


def files_of(task):
    parts = [f"{task}-{step}" for step in range(1, READS + 1)]
    return {f"part{part}.txt": f"contents of part {part}\n{filler(300)}" for part in parts}


class ScriptedAgent:
    """An agent that acts as a headless pi does: a reply without a call ends the task, and so does a lasting error."""

    def __init__(self, url, api):
        self._agent = Agent(url, api, max_tokens=OUTPUT_LIMIT)

    def work_on(self, task, fault):
        agent = self._agent.as_("pi")
        if fault and fault.kind == "refused schema":
            awkward = tool(AWKWARD_TOOL)
            properties = {"text": {"type": "string", "maxLength": 50000}, "page": {"$ref": "#/$defs/page"}}
            awkward["function"]["parameters"]["properties"] = properties
            agent.options["tools"].append(awkward)
        agent.messages.append({"role": "user", "content": instruction(task)})
        while not (error := self._send()):
            reply = agent.reply
            reply.calls = [(id, name, parsed(arguments)) for id, name, arguments in reply.calls]
            if reply.characters:
                agent.messages.append(CHAT.message(reply))
            if not reply.calls:
                return reply.text
            for id, name, arguments in reply.calls:
                agent.messages.append({"role": "tool", "tool_call_id": id, "content": _run(task, name, arguments)})
        return error

    def _send(self):
        """Return the error, if the last try has one."""
        for seconds in (0, *RETRY_SECONDS):
            time.sleep(seconds)
            try:
                response = self._agent.send(expect=None)
            except httpx.TransportError as broken:
                error = f"Connection error: {broken}"
                continue
            errors = [
                str(data) for data in events_in(response.content) if "error" in data or data.get("type") == "error"
            ]
            if response.is_success and not errors and any(end in response.content for end in ENDS):
                return None
            error = "".join(errors) or response.text[-1000:] or "The stream was empty."
            if response.is_client_error:
                break
        return error


def _run(task, name, arguments):
    if name == "bash":
        return f"{FAILED_CHECK} in {time.monotonic() % 10:.2f}s" if "sh check" in arguments["command"] else "check.sh"
    return files_of(task).get(arguments.get("path"), "The arguments are not valid.")


class Pi:
    """Real pi, started headless for each task, and going on with its one session."""

    def __init__(self, folder, url, wrapper):
        self._project = folder / "project"
        self._project.mkdir(parents=True)
        (self._project / "check.sh").write_text(f"echo '{FAILED_CHECK}'; exit 1")
        self._environment = homes.pi_environment(folder / "home", url, WINDOW, limit=OUTPUT_LIMIT)
        self._wrapper = wrapper

    def work_on(self, task, _):
        for name, text in files_of(task).items():
            (self._project / name).write_text(text)
        command = [*self._wrapper, "pi", "--continue", "-p", instruction(task)]
        done = workload.run(command, self._environment, self._project)
        return done.stdout or done.stderr
