"""Which files a command line reads or changes, as far as its words show."""

import functools
import posixpath
import re
import shlex
from typing import Literal, NamedTuple

from .effects import is_a_check, only_looks

Use = Literal["read", "partly read", "changed", "perhaps changed"]

LONGEST_COMMAND = 4000
_OPERATORS = "();<>|&\n"
_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?([^\n]*)\n.*?(?:(?<=\n)[ \t]*\1(?!\S)|\Z)", re.DOTALL)
# shlex would give these as operators, and a redirection's number as a file.
_QUOTED_OPERATOR = re.compile(r"""(?<!\S)(['"])[();<>|&]+\1|\\[();<>|&]""")
_NOT_A_WORD = re.compile(r"\d?>&[\d-]|(?<=\s)\d(?=>)|\\\n|^\s*#.*", re.MULTILINE)
_PATCHED = re.compile(
    r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)|^\+\+\+ (?:b/)?(?!/dev/)(\S+)", re.MULTILINE
)
_NOT_ONE_FILE = re.compile(r"[$*?`{\n]|^/dev/|^[-.]?$|/$")
_LINE_RANGE = re.compile(r"(\d+),(\d+)p")
_OPTIONS_WITH_A_VALUE = {
    "sed": ("-e", "-f", "--expression", "--file"),
    "head": ("-n", "-c"),
    "tail": ("-n", "-c"),
    "nl": ("-b", "-w", "-s", "-v"),
    "touch": ("-d", "-r", "-t"),
}
_READERS = ("cat", "nl", "head", "tail", "sed")


class FileUse(NamedTuple):
    path: str
    use: Use
    lines: str = ""
    """The lines that the call asks for, if it says so: `1-260`, or the open-ended `40-`."""


class CommandLine(NamedTuple):
    files: tuple[FileUse, ...] = ()
    """If it ends with exit code 0. That code vouches only for the commands that `&&` joins to the last."""
    only_reads: bool = False
    is_one_command: bool = False
    hides_failure: bool = True
    """A command in it can fail, and the exit code be 0 all the same."""
    may_have_effects: bool = True


class _Command(NamedTuple):
    words: list[str]
    written: list[str]
    """The files that its output is redirected to."""
    joint: str
    """The operator that follows it."""


def patched_files(patch: str) -> list[FileUse]:
    return [
        FileUse(posixpath.normpath((named or diffed).strip()), "changed") for named, diffed in _PATCHED.findall(patch)
    ]


@functools.lru_cache(maxsize=1024)
def understood(command_line: str) -> CommandLine:
    commands = _split(command_line)
    if not commands:
        return CommandLine()
    files, folder = [], ""
    for position, command in enumerate(commands):
        if command.words[:1] == ["cd"]:
            folder = posixpath.join(folder, command.words[-1] if command.words[1:] else "~")
        is_vouched_for = all(later.joint == "&&" for later in commands[position:-1])
        for path, use, lines in _files_of(command, commands[position + 1 :], command_line):
            if not _NOT_ONE_FILE.search(path) and not _NOT_ONE_FILE.search(whole := posixpath.join(folder, path)):
                is_in_doubt = use == "changed" and not is_vouched_for
                files.append(FileUse(posixpath.normpath(whole), "perhaps changed" if is_in_doubt else use, lines))
    programs_only_read = all(command.words[:1] and command.words[0] in (*_READERS, "cd") for command in commands)
    return CommandLine(
        tuple(files),
        only_reads=programs_only_read and bool(files) and not any("changed" in file.use for file in files),
        is_one_command=len(commands) == 1,
        hides_failure=any(command.joint != "&&" for command in commands[:-1]),
        may_have_effects=any(map(_may_have_effects, commands)),
    )


def _may_have_effects(command: _Command) -> bool:
    if command.words[:1] == ["apply_patch"] or is_a_check(command.words):
        return False
    return not only_looks(command.words) or any(not path.startswith("/dev/") for path in command.written)


def _split(command_line: str) -> list[_Command]:
    """Nothing for a line that is too long, or that a shell would not take."""
    text = _HERE_DOCUMENT.sub(r"\2", command_line)
    if len(text) > LONGEST_COMMAND:
        return []
    lexer = shlex.shlex(_NOT_A_WORD.sub(" ", _QUOTED_OPERATOR.sub("?", text)), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = iter([*lexer, ";"])
    except ValueError:
        return []
    commands: list[_Command] = []
    words: list[str] = []
    written: list[str] = []
    for token in tokens:
        if token in (">", ">>", "&>", "&>>"):
            written.append(next(tokens))
        elif token in ("<", "<<<"):
            next(tokens)
        elif not token or token.strip(_OPERATORS):
            words.append(token)
        elif words or written:
            commands.append(_Command(words, written, token.strip("()\n") or ";"))
            words, written = [], []
    return commands


def _files_of(command: _Command, following: list[_Command], command_line: str) -> list[FileUse]:
    program, *arguments = command.words or [""]
    if program in ("[[", "(("):  # there `>` compares
        return []
    files = [FileUse(path, "changed") for path in command.written if not path.startswith("/dev/")]
    options, operands = _options_and_operands(program, arguments)
    if program in ("apply_patch", "patch") or (program == "git" and operands[:1] == ["apply"]):
        return files if {"--check", "--dry-run", "--stat"} & set(options) else files + patched_files(command_line)
    if program == "sed" and not set(options) & set(_OPTIONS_WITH_A_VALUE["sed"]):
        operands = operands[1:]  # the first is the script
    if program == "sed" and any(re.match("-[a-zA-Z]*i|--in-place", option) for option in options):
        return files + [FileUse(path, "changed") for path in operands]
    if program in ("tee", "touch", "rm", "mv", "cp") and not any(re.match("-[a-z]*[rRa]", flag) for flag in options):
        return files + [FileUse(path, "changed") for path in (operands[-1:] if program == "cp" else operands)]
    if program == "tee":
        return files + [FileUse(path, "changed") for path in operands]
    if program in _READERS and not files:
        piped_to = following[0].words if command.joint == "|" and following else []
        span = next(filter(None, map(_LINE_RANGE.fullmatch, [*arguments, *piped_to])), None)
        is_whole = program in ("cat", "nl") and not piped_to
        lines = f"{span[1]}-{span[2]}" if span else ""
        return [FileUse(path, "read" if is_whole else "partly read", lines) for path in operands]
    return files


def _options_and_operands(program: str, arguments: list[str]) -> tuple[list[str], list[str]]:
    options, operands = [], []
    remaining = iter(arguments)
    for word in remaining:
        name = word.partition("=")[0]
        if program == "sed" and re.fullmatch("-[nErsz]+e", word):
            name = word = "-e"
        if word in _OPTIONS_WITH_A_VALUE.get(program, ()):
            next(remaining, None)
        if word.startswith(("-", "+")):
            options.append(name)
        elif word:
            operands.append(word)
    return options, operands
