"""Parses a command line with tree-sitter-bash, and gives its commands in the order in which they are written."""

import functools
import itertools
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Node

# A "branch" may run any number of times, as a loop, a conditional or a function does.
Kind = Literal["simple", "subshell", "group", "branch"]

LONGEST_COMMAND = 8000
"""The most characters that are parsed, not counting the bodies of here-documents."""
_DEEPEST_NESTING = 100
_SCANNER_BYTES = 900
_BYTES_BESIDE_A_DELIMITER = 10

_HERE_DOCUMENT = re.compile(
    r"(?<!<)<<-?[ \t]*['\"\\]?(?P<name>[A-Za-z_]\w*+)[^\n]*+\n?(?P<body>.*?)(?:(?P<end>^\t*(?P=name)$)|\Z)",
    re.DOTALL | re.MULTILINE,
)
_DELIMITER = re.compile(r"""<<-?\s*(?=('[^'\n]*|"(?:\\.|[^"\n])*|(?:\\.|\S)*))""", re.DOTALL)
_NOT_ASCII = re.compile(r"[^\x01-\x7f]")
_EXPANDS = re.compile(r"[*?\[{]|\\(?! )")
_JOINTS = {"&&": "&&", "||": "||", "|": "|", "|&": "|", "&": "&"}
_SEQUENCES = ("program", "list", "pipeline", "redirected_statement", "heredoc_redirect")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_WITHOUT_A_PROGRAM = (
    "variable_assignment",
    "variable_assignments",
    "declaration_command",
    "unset_command",
    "test_command",
)
_BRANCHES = (
    "if_statement",
    "case_statement",
    "for_statement",
    "c_style_for_statement",
    "while_statement",
    "function_definition",
    "negated_command",
)


class Word(NamedTuple):
    text: str
    """The word without its quotes."""
    is_literal: bool
    """False if the shell expands a variable or a glob in it, or if a backslash in it may be a Windows separator."""
    source: str
    """The word as it was written."""


@dataclass
class Command:
    """A simple command, or a construct that holds others."""

    kind: Kind = "simple"
    words: list[Word] = field(default_factory=list)
    written: list[Word] = field(default_factory=list)
    """The files that its output is redirected to."""
    here_document: str = ""
    joint: str = ";"
    """The operator that follows it."""
    inner: list["Command"] = field(default_factory=list)
    """The commands of a construct, or those that a simple command substitutes."""

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]

    @property
    def program(self) -> str:
        return self.words[0].text if self.words else ""


def parse(command_line: str) -> list[Command] | None:
    """Return the line's commands, or None if it has a syntax error or is too large to parse quickly."""
    from tree_sitter import Parser  # imported here, as most runs of `lcs` parse nothing

    # With one byte for each character, a node's offsets hold in the original text, and lone surrogates do no harm.
    text = _NOT_ASCII.sub("_", command_line)
    text, bodies = _with_blank_bodies(text)
    if len(text) - sum(map(len, bodies)) > LONGEST_COMMAND or _would_overflow_the_scanner(text):
        return None
    root = Parser(_bash()).parse(text.encode()).root_node
    if root.has_error or not all(_is_a_body(root, body) for body in bodies):
        return None
    commands: list[Command] = []
    try:
        _Reader(command_line).add(root, commands, depth=0)
    except RecursionError:
        return None
    return commands


def flattened(commands: list[Command]) -> list[Command]:
    """Return the commands together with all those inside them."""
    return [each for command in commands for each in (command, *flattened(command.inner))]


@functools.cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _with_blank_bodies(text: str) -> tuple[str, list[range]]:
    """Overwrite what seem to be here-documents, and say where they are. The grammar is slow and fallible in them."""
    bodies = []
    parts = []
    copied = 0
    for found in _HERE_DOCUMENT.finditer(text):
        body = range(found.start("body"), found.end("body") - 1)  # the last line break stays
        if found["end"] and body:
            bodies.append(body)
            parts += [text[copied : body.start], "." * len(body)]
            copied = body.stop
    return "".join(parts) + text[copied:], bodies


def _is_a_body(root: "Node", body: range) -> bool:
    node = root.descendant_for_byte_range(body.start, body.stop)
    return node is not None and node.type == "heredoc_body"


def _would_overflow_the_scanner(text: str) -> bool:
    """Return whether here-document delimiters may overflow the grammar's 1 KB of state, which aborts the process."""
    sizes = (len(found[1]) + _BYTES_BESIDE_A_DELIMITER for found in _DELIMITER.finditer(text))
    return any(total > _SCANNER_BYTES for total in itertools.accumulate(sizes))


@dataclass(frozen=True)
class _Reader:
    """A converter from a syntax tree to commands."""

    text: str

    def add(self, node: "Node", commands: list[Command], depth: int) -> None:
        """Append the node's commands to the list.

        The grammar hangs the redirection of `a && b > f` on the whole list, and puts what follows `<<EOF` inside the
        here-document's node. So we go by the text's order: an operator or a redirection belongs to the last command.
        """
        if depth > _DEEPEST_NESTING:
            raise RecursionError
        if node.type in _JOINTS and commands:
            commands[-1].joint = _JOINTS[node.type]
        elif node.type == "heredoc_body":
            return
        elif node.type == "command":
            commands.append(Command())
            self._add_parts(node, commands, depth)
        elif node.type == "file_redirect":
            self._add_redirection(node, commands, depth)
        elif node.type in _SEQUENCES:
            self._add_sequence(node, commands, depth)
        elif kind := _kind_of(node):
            commands.append(Command(kind, inner=self._commands_in(node, depth)))
        else:
            for child in node.children:
                self.add(child, commands, depth + 1)

    def _commands_in(self, node: "Node", depth: int) -> list[Command]:
        commands: list[Command] = []
        for child in node.children:
            self.add(child, commands, depth + 1)
        return commands

    def _add_sequence(self, node: "Node", commands: list[Command], depth: int) -> None:
        if node.type == "redirected_statement" and node.child_by_field_name("body") is None:
            commands.append(Command())  # as in `> f`
        if node.type == "heredoc_redirect" and commands:
            bodies = [self._source(child) for child in node.children if child.type == "heredoc_body"]
            commands[-1].here_document = "".join(bodies)
        self._add_parts(node, commands, depth)

    def _add_parts(self, node: "Node", commands: list[Command], depth: int) -> None:
        for position, child in enumerate(node.children):
            if node.field_name_for_child(position) in ("name", "argument") and commands:
                commands[-1].words.append(self._word(child))
                self.add(child, commands[-1].inner, depth + 1)
            elif child.type == "herestring_redirect" or (node.type == "command" and child.type != "file_redirect"):
                self.add(child, commands[-1].inner if commands else commands, depth + 1)
            else:
                self.add(child, commands, depth + 1)

    def _add_redirection(self, node: "Node", commands: list[Command], depth: int) -> None:
        if not commands:
            commands.append(Command())
        command = commands[-1]
        # The grammar takes the `b` of `echo a > f b` for a second destination.
        words = [self._word(child) for child in node.children_by_field_name("destination")]
        if any(child.type in (">", ">>", ">|", "&>", "&>>") for child in node.children):
            command.written += words[:1]
        command.words += words[1:]
        command.inner += self._commands_in(node, depth)

    def _word(self, node: "Node") -> Word:
        source = self._source(node)
        if node.type in ("command_name", "concatenation"):
            parts = [self._word(child) for child in node.children]
            return Word("".join(part.text for part in parts), all(part.is_literal for part in parts), source)
        if node.type == "raw_string":
            return Word(source[1:-1], True, source)
        if node.type == "string":
            return Word(source[1:-1], not re.search(r"[$`\\]", source), source)
        is_literal = node.type in ("word", "number") and not _EXPANDS.search(source)
        return Word(source.replace("\\ ", " "), is_literal, source)

    def _source(self, node: "Node") -> str:
        return self.text[node.start_byte : node.end_byte]


def _kind_of(node: "Node") -> Kind | None:
    """Return the kind of a node that holds commands, or None for any other node."""
    if node.type == "subshell" or node.type in _SUBSTITUTIONS:
        return "subshell"
    if node.type == "compound_statement":
        return "group"
    if node.type in _BRANCHES:
        return "branch"
    return "simple" if node.type in _WITHOUT_A_PROGRAM else None
