"""Parses a plain PowerShell line into the POSIX commands that do the same to files, so that one search serves both."""

import re

from .shell_syntax import LONGEST_COMMAND, Command, Word, flattened

_TOKEN = re.compile(
    r"""(?P<ignored>[ \t\r]+|`\r?\n|\#[^\n]*|[2-6*]>&1)
    |(?P<joint>&&|\|\||[|;\n])
    |(?P<redirection>[1-6*]?>>?)
    |(?P<opens>[$@]?[({])
    |(?P<closes>[)}])
    |(?P<word>@'\r?\n.*?\n'@|@"\r?\n.*?\n"@|(?:'[^']*+'|"(?:[^"`]|`.)*+"|[^\s'"`|;&<>(){}])++)""",
    re.VERBOSE | re.DOTALL,
)
_PLAIN_WORD = re.compile(r"""'([^'*?\[]*)'|"([^"$`*?\[]*)"|(?!/\w\Z)([^'"$@,*?\[]+)""")
_CMDLET = re.compile(r"[A-Z][a-z]+-[A-Z][A-Za-z]+|(?i:(?:set|push|pop)-location|(?:get|set|add)-content|out-file)")
_FILE_CMDLET = re.compile(r"(?i)\b(?:(?:get|set|add)-content|out-file)\b")
_WINDOWS_PATH = re.compile(r"""["']?[\w.:/ -]+\\[A-Za-z0-9]""")
_LEAVES = re.compile(r"(?i)cd|chdir|sl|pushd|popd|(?:set|push|pop)-location|exit|return|iex|invoke-expression|\.")

_POSIX_PROGRAMS = {
    **dict.fromkeys(("get-content", "gc", "cat", "type"), "cat"),
    **dict.fromkeys(("set-content", "add-content", "out-file", "tee-object", "tee"), "tee"),
    **dict.fromkeys(("remove-item", "ri", "rm", "del"), "rm"),
    **dict.fromkeys(("set-location", "push-location", "sl", "cd", "pushd"), "cd"),
}
_PATH_PARAMETERS = ("-path", "-literalpath", "-filepath")
_PARTIAL_READS = ("-totalcount", "-head", "-first", "-tail", "-last")
_PARAMETERS_WITH_A_VALUE = ("-value", "-inputobject", "-encoding", "-width", "-erroraction", *_PARTIAL_READS)
_SWITCHES = ("-raw", "-force", "-nonewline", "-append")
_UNKNOWN = Word("", False, "")


def looks_like_powershell(command_line: str, as_bash: list[Command] | None) -> bool:
    """Return whether a line has a cmdlet, or reads a path with backslashes, which a POSIX shell would not find."""
    if as_bash is None:
        return bool(_FILE_CMDLET.search(command_line))
    for command in flattened(as_bash):
        has_a_windows_path = any(_WINDOWS_PATH.match(word.source) for word in command.words[1:])
        if _CMDLET.fullmatch(command.program) or (command.program in ("cat", "type") and has_a_windows_path):
            return True
    return False


def parse_powershell(command_line: str) -> list[Command] | None:
    """Return the line's commands, or None if it has syntax that is not known here. Brackets are not looked into."""
    tokens = _tokens(command_line)
    if tokens is None:
        return None
    commands = [Command()]
    is_a_destination = False
    for kind, source in tokens:
        command = commands[-1]
        if kind == "joint" and command.words:
            command.joint = source.replace("\n", ";")
            commands.append(Command())
        elif kind == "word":
            (command.written if is_a_destination else command.words).append(_word(source))
        elif kind == "opens":
            (command.written if is_a_destination else command.words).append(_UNKNOWN)
            command.inner = [Command(words=[_UNKNOWN])]  # it may run anything
        is_a_destination = kind == "redirection"
    for command in commands:
        command.words = _posix_words(command)
    return [command for command in commands if command.words]


def _tokens(command_line: str) -> list[tuple[str, str]] | None:
    """Return the kind and the text of each token outside brackets, or None if the line cannot be followed."""
    tokens = []
    position = depth = count = 0
    while position < len(command_line):
        found = _TOKEN.match(command_line, position)
        count += 1
        if not found or count > LONGEST_COMMAND or (depth and _LEAVES.fullmatch(found[0])):
            return None
        kind, position = found.lastgroup or "", found.end()
        if not depth and kind != "ignored":
            tokens.append((kind, found[0]))
        depth += {"opens": 1, "closes": -1}.get(kind, 0)
        if depth < 0:
            return None
    return None if depth else tokens


def _word(source: str) -> Word:
    if plain := _PLAIN_WORD.fullmatch(source):
        return Word(plain[plain.lastindex or 0].replace("\\", "/"), True, source)
    return Word(source, False, source)


def _named(program: str) -> Word:
    return Word(program, True, program)


def _posix_words(command: Command) -> list[Word]:
    if not command.words:
        return []
    name = command.program.lower()
    program = _POSIX_PROGRAMS.get(name)
    if program == "cd" and command.joint == "&&":
        return [_named("cd"), *_paths_and_parameters(command)[0]]
    if _LEAVES.fullmatch(name) and name != "exit":
        return [_named("popd")]  # the folder is unknown, as the line goes on even if this fails
    if name in ("select-object", "select"):
        return [_named("head")]
    if not command.words[0].is_literal:  # an expression, which changes no folder
        return [_named("expression")]
    if not program:
        return command.words
    paths, parameters = _paths_and_parameters(command)
    if program == "cat" and parameters.intersection(_PARTIAL_READS):
        program = "head"
    return [_named(program), *paths]


def _paths_and_parameters(command: Command) -> tuple[list[Word], set[str]]:
    """Return a cmdlet's path, and the names of its parameters. With one such as -WhatIf, the path is unknown."""
    named, positional, parameters = [], [], set()
    remaining = iter(command.words[1:])
    for word in remaining:
        name = word.source.lower()
        if not name.startswith("-"):
            positional.append(word)
            continue
        parameters.add(name)
        if name in _PATH_PARAMETERS:
            named.append(next(remaining, _UNKNOWN))
        elif name in _PARAMETERS_WITH_A_VALUE:
            next(remaining, None)
        elif name not in _SWITCHES:
            named.insert(0, _UNKNOWN)
    path = [*named, *positional, _UNKNOWN][0]
    return [path if path.is_literal else Word("?", False, path.source)], parameters
