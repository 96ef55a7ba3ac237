"""Knows which files the common programs read or change, given their arguments."""

import posixpath
import re
from typing import Literal, NamedTuple

from .shell_syntax import Command, Word

Use = Literal["read", "partly read", "changed", "perhaps changed", "removed", "perhaps removed"]

READERS = ("cat", "nl", "head", "tail", "sed")
UNKNOWN_PATH = ""

_PATCHED = re.compile(
    r"^\*\*\* (?:Delete File|Update File(?=.*\n\*\*\* Move to: )): (?P<removed>.+)"
    r"|^\*\*\* (?:Add File|Update File|Move to): (?P<named>.+)|^\+\+\+ (?:b/)?(?!/dev/)(?P<diffed>\S+)",
    re.MULTILINE,
)
_LINE_RANGE = re.compile(r"([0-9]+),([0-9]+)p")
_OPTIONS_WITH_A_VALUE = {
    "sed": ("-e", "-f", "--expression", "--file"),
    "head": ("-n", "-c", "--lines", "--bytes"),
    "tail": ("-n", "-c", "--lines", "--bytes"),
    "nl": ("-b", "-w", "-s", "-v", "-n", "-i"),
    "touch": ("-d", "-r", "-t", "--date", "--reference"),
    "cp": ("-t", "--target-directory"),
    "mv": ("-t", "--target-directory"),
}
# With any other option, a program may skip a file, or work on a whole folder.
_PLAIN_OPTIONS = {
    "tee": r"-[ai]+|--append",
    "touch": r"-[amdrt]|--date|--reference",
    "rm": r"-[fv]+|--force",
    "cp": r"-[fvp]+|--force|-t|--target-directory",
    "mv": r"-[fv]+|--force|-t|--target-directory",
    "patch": r"-p1|-[sNRu]",
    "git": r"-p1|-[3vR]|--(?:3way|index|recount|whitespace|verbose)",
}


class FileUse(NamedTuple):
    path: str
    use: Use
    lines: str = ""
    """The lines that the call asks for, if it says so: `1-260`, or the open-ended `40-`."""

    @property
    def is_a_change(self) -> bool:
        return self.use not in ("read", "partly read")

    @property
    def is_a_removal(self) -> bool:
        return self.use in ("removed", "perhaps removed")

    def in_doubt(self) -> "FileUse":
        """Return the change as one that may not have been made."""
        return FileUse(self.path, "perhaps removed" if self.is_a_removal else "perhaps changed")


class _Arguments(NamedTuple):
    options: dict[str, str]
    """Each option's value, which is empty if it has none or if we cannot know it."""
    operands: list[str]
    """The other words. One that the shell expands is `UNKNOWN_PATH`."""


def path_of(word: Word) -> str:
    return word.text if word.is_literal else UNKNOWN_PATH


def patched_files(patch: str) -> list[FileUse]:
    return [
        FileUse(posixpath.normpath((removed or named or diffed).strip()), "removed" if removed else "changed")
        for removed, named, diffed in _PATCHED.findall(patch)
    ]


def files_of(command: Command, piped_from: Command | None, piped_to: Command | None) -> list[FileUse]:
    """Return the files that a command's arguments name, relative to the folder that it runs in."""
    program = command.program
    arguments = _arguments_of(command)
    options, operands = arguments
    if program in _PLAIN_OPTIONS and not all(re.fullmatch(_PLAIN_OPTIONS[program], option) for option in options):
        return []
    if program == "apply_patch":
        return _files_of_a_patch(command.here_document or "\n".join(command.texts[1:]), piped_from)
    if (program == "patch" and not operands) or (program == "git" and operands in (["apply"], ["apply", "-"])):
        return _files_of_a_patch(command.here_document, piped_from)
    if program in ("cp", "mv"):
        sources, targets = _sources_and_targets(arguments)
        return (_removed(sources) if program == "mv" else []) + _changed(targets)
    if program == "rm":
        return _removed(operands)
    if program == "sed" and not options.keys() & _OPTIONS_WITH_A_VALUE["sed"]:
        operands = operands[1:]  # the first is the script
    edits_in_place = program == "sed" and any(re.match("-[a-zA-Z]*i|--in-place", option) for option in options)
    if edits_in_place or program in ("tee", "touch"):
        return _changed(operands)
    if program in READERS:
        use: Use = "read" if program in ("cat", "nl") and not piped_to else "partly read"
        lines = _lines_of(command, piped_to) if len(operands) == 1 else ""
        return [FileUse(path, use, lines) for path in operands]
    return []


def _changed(paths: list[str]) -> list[FileUse]:
    return [FileUse(path, "changed") for path in paths]


def _removed(paths: list[str]) -> list[FileUse]:
    return [FileUse(path, "removed") for path in paths]


def _files_of_a_patch(patch: str, piped_from: Command | None) -> list[FileUse]:
    if not patch and piped_from and piped_from.texts == ["cat"]:
        patch = piped_from.here_document
    return [file for file in patched_files(patch) if "$" not in file.path]


def _lines_of(command: Command, piped_to: Command | None) -> str:
    """Return the range of `sed -n 5,9p f`, or of `cat f | sed -n 5,9p`."""
    if piped_to and (command.program not in ("cat", "nl") or piped_to.joint == "|"):
        return ""
    words = (piped_to or command).texts
    spans = [span for word in words if (span := _LINE_RANGE.fullmatch(word))]
    return f"{spans[0][1]}-{spans[0][2]}" if words[:2] == ["sed", "-n"] and len(spans) == 1 else ""


def _sources_and_targets(arguments: _Arguments) -> tuple[list[str], list[str]]:
    """Return what `cp` or `mv` takes and what it makes. A target that may be a file or a folder is left out."""
    options, sources = arguments
    folder = options.get("-t", options.get("--target-directory"))
    if folder is None:
        if len(sources) < 2:
            return [], []
        *sources, folder = sources
        if len(sources) == 1 and posixpath.basename(folder) not in ("", ".", "..", "~"):
            return sources, [folder] if _are_named_alike(sources[0], folder) else []
    return sources, [posixpath.join(folder, posixpath.basename(source)) for source in sources if source and folder]


def _are_named_alike(source: str, target: str) -> bool:
    """Return whether the names are like `a.py` and `b.py`, or `.env.example` and `.env`, so that both are files."""
    shorter, longer = sorted(map(posixpath.basename, (source, target)), key=len)
    suffix = posixpath.splitext(shorter)[1]
    return (bool(suffix) and longer.endswith(suffix)) or ("." in shorter and longer.startswith(f"{shorter}."))


def _arguments_of(command: Command) -> _Arguments:
    options: dict[str, str] = {}
    operands: list[str] = []
    remaining = iter(command.words[1:])
    for word in remaining:
        name, equals, value = word.text.partition("=")
        if command.program == "sed" and re.fullmatch("-[nErsz]+e", name):
            name = "-e"
        if word.text == "--":
            operands += map(path_of, remaining)
        elif name in _OPTIONS_WITH_A_VALUE.get(command.program, ()) and not equals:
            options[name] = next(map(path_of, remaining), "")
        elif word.text.startswith(("-", "+")) and word.text != "-":
            options[name] = value if word.is_literal else ""
        elif word.text:  # the empty word of `sed -i ''` is no operand
            operands.append(path_of(word))
    return _Arguments(options, operands)
