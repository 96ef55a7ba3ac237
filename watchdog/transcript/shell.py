"""Works out what a command line does, as far as its words show. Where they leave a doubt, a file is not listed."""

import functools
import posixpath
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from .effects import is_a_check, only_looks
from .powershell import looks_like_powershell, parse_powershell
from .shell_programs import READERS, UNKNOWN_PATH, FileUse, files_of, patched_files, path_of
from .shell_syntax import Command, flattened, parse

__all__ = ["CommandLine", "FileUse", "Recalls", "patched_files", "recalls_in", "understood"]

_NO_FILE = re.compile(r"(?i)/dev/.*|nul:?|\$null")
_NOT_ONE_FILE = re.compile(r"[\\\n\r]|%\w+%|^[-.]?$|/$|^~[-+]")
_ABSOLUTE = re.compile(r"[/~]|[A-Za-z]:/")
_MOVERS = ("cd", "chdir", "pushd", "popd", "eval", "builtin")
_LONE_RECALL = re.compile(r"\s*+lcs +recall ++([^\n;&|]*+)\s*")


class CommandLine(NamedTuple):
    files: tuple[FileUse, ...] = ()
    """The files that it reads or changes if it ends with exit code 0."""
    only_reads: bool = False
    """Whether it does nothing but read, and `files` has all that it reads."""
    is_one_command: bool = False
    hides_failure: bool = True
    """Whether a command in it can fail, and the exit code be 0 all the same."""
    may_have_effects: bool = True
    """False if all its commands only look, check, or apply a patch."""
    only_lists: bool = False
    """Whether it only looks, and begins with a program that prints a file, matches or names."""
    has_a_check: bool = False
    """Whether it tests, lints or builds."""


class Recalls(NamedTuple):
    queries: list[str]
    runs_something_else: bool
    """Whether another command in the line may print something of its own."""


@functools.lru_cache(maxsize=1024)
def understood(command_line: str, folder: str = ".", is_posix: bool = True) -> CommandLine:
    """Return what a line does when it is run in the folder."""
    commands = parse(command_line)
    can_list_files = True
    if not is_posix or looks_like_powershell(command_line, commands):
        translated = parse_powershell(command_line)
        can_list_files = translated is not None
        commands, folder = translated or commands, folder.replace("\\", "/")
    if commands is None:
        return CommandLine()
    every = flattened(commands)
    simple = [command for command in every if command.kind == "simple"]
    search = _FileSearch()
    if can_list_files:
        search.follow(commands, folder, is_vouched_for=True)
    has_only_readers = all(command.program in (*READERS, "cd") and not _writes(command) for command in every)
    has_only_reads = bool(search.files) and not any(file.is_a_change for file in search.files)
    return CommandLine(
        tuple(search.files),
        only_reads=has_only_readers and has_only_reads and search.is_complete,
        is_one_command=len(simple) == 1,
        hides_failure=_hides_failure(commands),
        may_have_effects=any(map(_may_have_effects, every)),
        only_lists=_only_lists(every),
        has_a_check=any(is_a_check(command.texts) for command in every),
    )


def recalls_in(command_line: str) -> Recalls:
    """Return the words after each `lcs recall` that the line runs. Quoted text and here-documents run nothing."""
    if "recall" not in command_line:
        return Recalls([], runs_something_else=True)
    commands = parse(command_line)
    lone = _LONE_RECALL.fullmatch(command_line)
    if lone and (not commands or len(commands[0].words) == 2):
        # A shell balks at `lcs recall parse()` and sees a comment in `lcs recall #42`, but the meaning is plain.
        return Recalls([lone[1]], runs_something_else=False)
    queries = []
    runs_something_else = False
    is_piped_to = False
    for command in flattened(commands or []):
        if posixpath.basename(command.program) == "lcs" and command.texts[1:2] == ["recall"]:
            queries.append(" ".join(word.source for word in command.words[2:]))
        elif command.program not in ("", "cd") and not is_piped_to:
            runs_something_else = True
        is_piped_to = command.joint == "|"
    return Recalls(queries, runs_something_else)


def _writes(command: Command) -> bool:
    return any(_is_a_file(word.text) for word in command.written)


def _only_lists(commands: list[Command]) -> bool:
    programs = [command.program for command in commands if command.program != "cd"]
    lists = bool(programs) and programs[0] in ("rg", "grep", "find", "ls", "cat", "sed", "nl", "head")
    return lists and not any(_may_have_effects(command) or is_a_check(command.texts) for command in commands)


def _may_have_effects(command: Command) -> bool:
    if command.program == "apply_patch" or is_a_check(command.texts):
        return False
    return _writes(command) or (bool(command.words) and not only_looks(command.texts))


def _hides_failure(commands: list[Command]) -> bool:
    if not commands or commands[-1].joint == "&" or any(command.joint != "&&" for command in commands[:-1]):
        return True
    constructs = [command for command in commands if command.kind != "simple"]
    return any(command.kind == "branch" or _hides_failure(command.inner) for command in constructs)


@dataclass
class _FileSearch:
    """A walk through a line's commands from folder to folder, which collects their files."""

    files: list[FileUse] = field(default_factory=list)
    is_complete: bool = True
    """False if a file was left out for a doubt."""
    may_have_exited: bool = False

    def follow(self, commands: list[Command], folder: str, *, is_vouched_for: bool) -> str:
        """Collect the files of a list of commands, and return the folder in which it ends.

        Exit code 0 vouches for the list's success only if `is_vouched_for`.
        """
        last_break = _last_break(commands)
        condition = ";"  # the operator before the pipeline in hand
        is_conditional = False  # whether more than a `cd` must succeed for that pipeline to run
        has_moved_on_condition = False
        for position, command in enumerate(commands):
            piped_from = commands[position - 1] if position and commands[position - 1].joint == "|" else None
            piped_to = commands[position + 1] if command.joint == "|" and position + 1 < len(commands) else None
            has_run = is_vouched_for and position > last_break
            has_succeeded = has_run and not piped_to
            if condition == "||" or command.kind == "branch" or self.may_have_exited:
                self.is_complete = False
                after = UNKNOWN_PATH if _moves(command) else folder
            else:
                files = _named_files(command, piped_from, piped_to)
                self._collect(files, folder, has_run=has_run or not is_conditional, has_succeeded=has_succeeded)
                after = self._folder_after(command, folder, has_succeeded)
            if after != folder:
                # Shells differ on whether a `cd` in a pipeline lasts.
                folder = UNKNOWN_PATH if piped_from or piped_to else after
                has_moved_on_condition |= is_conditional or _ends_in_the_background(commands[position:])
            self.may_have_exited |= any(map(_may_exit_with_success, flattened([command])))
            if command.joint in (";", "&", "||") and has_moved_on_condition:
                folder = UNKNOWN_PATH
                has_moved_on_condition = False
            if command.joint != "|":
                is_conditional = command.joint in ("&&", "||") and (is_conditional or command.program != "cd")
                condition = command.joint
        return folder

    def _folder_after(self, command: Command, folder: str, has_succeeded: bool) -> str:
        """Collect the files inside a construct, and return the folder that the command leaves the shell in."""
        if command.kind != "simple":
            inner_folder = self.follow(command.inner, folder, is_vouched_for=has_succeeded)
            return inner_folder if command.kind == "group" else folder
        if not _moves(command):
            return folder
        if command.program in ("cd", "pushd") and len(command.words) == 2:
            target = path_of(command.words[1])
            return UNKNOWN_PATH if target.startswith(("-", "+")) else _joined(folder, target)
        return UNKNOWN_PATH

    def _collect(self, files: list[FileUse], folder: str, *, has_run: bool, has_succeeded: bool) -> None:
        for file in files:
            path = UNKNOWN_PATH if _NOT_ONE_FILE.search(file.path) else _joined(folder, file.path)
            if not path or not _is_a_file(file.path) or (not file.is_a_change and not has_run):
                self.is_complete = False
            elif file.is_a_change and not has_succeeded:
                self.files.append(file._replace(path=path).in_doubt())
            else:
                self.files.append(file._replace(path=path))


def _named_files(command: Command, piped_from: Command | None, piped_to: Command | None) -> list[FileUse]:
    files = files_of(command, piped_from, piped_to)
    written = [FileUse(path_of(word), "changed") for word in command.written if _is_a_file(word.text)]
    # The model does not see what `cat a > b` reads.
    return written + [file for file in files if file.is_a_change or not written]


def _is_a_file(path: str) -> bool:
    return not _NO_FILE.fullmatch(path)


def _last_break(commands: list[Command]) -> int:
    """Return the position of the last command that exit code 0 says nothing about, or -1 if there is none."""
    if commands and commands[-1].joint == "&":
        return len(commands) - 1
    breaks = [position for position, command in enumerate(commands[:-1]) if command.joint not in ("&&", "|")]
    return max(breaks, default=-1)


def _ends_in_the_background(commands: list[Command]) -> bool:
    return next((command.joint for command in commands if command.joint in (";", "&")), ";") == "&"


def _moves(command: Command) -> bool:
    """Return whether the command may change the folder, which one with a variable for its name may too."""
    every = [command] if command.kind == "simple" else flattened([command])
    return any(each.program in _MOVERS or (each.words and not each.words[0].is_literal) for each in every)


def _may_exit_with_success(command: Command) -> bool:
    return command.texts in (["exit"], ["exit", "0"])


def _joined(folder: str, path: str) -> str:
    """Return the path as seen from the agent's own folder, or `UNKNOWN_PATH`."""
    if not _ABSOLUTE.match(path):
        path = posixpath.join(folder, path) if folder and path else UNKNOWN_PATH
    if not path or re.search(r"\\|%\w+%", path):
        return UNKNOWN_PATH
    # Only the shell knows the parent of `~`.
    return UNKNOWN_PATH if path.startswith("~") and ".." in path else posixpath.normpath(path)
