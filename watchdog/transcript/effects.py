"""Tells commands and tools that only look or check from those that may have a lasting effect.

Whatever is not known here may have one.
"""

import posixpath
import re
from collections.abc import Sequence

# Each pattern matches the start of a command, up to the end of a word.
_LOOKS = re.compile(
    r"(?:ls|dir|cat|nl|head|tail|less|more|bat|wc|[ef]?grep|rg|ag|find|fd|tree|stat|file|du|df|pwd|cd|pushd|popd|echo"
    r"|printf|which|where|type|command -v|whoami|id|uname|date|printenv|ps|pgrep|lsof|sed|g?awk|sort|uniq|cut|tr|jq"
    r"|diff|cmp|comm|column|basename|dirname|realpath|readlink|od|xxd|hexdump|strings|(?:md5|sha\d*)sum|seq|man|test"
    r"|\[|true|false|:|sleep|wait|set|read|exit|break|continue|curl|lcs recall"
    r"|(?i:(?:get|select|test|measure|format)-\w+|(?:set|push|pop)-location)"
    r"|git (?:status|diff|log|show|blame|grep|shortlog|describe|rev-parse|rev-list|merge-base|cat-file|show-ref"
    r"|ls-(?:files|tree|remote)|for-each-ref|check-ignore|(?:stash|worktree) (?:list|show)|config (?:--get\S*|--list)"
    r"|remote (?:show|get-url)|(?:branch|tag) (?:-l|--list|--contains|--merged)"
    r"|(?:branch|tag|remote|reflog)(?: -[avr]+| --all| --show-current)*\Z)"
    r"|gh (?:\S+ (?:view|list|status|diff|checks|watch)|search|api)"
    r"|(?:docker|podman)(?: compose)? (?:ps|images|logs|inspect)|kubectl (?:get|describe|logs)"
    r"|(?:pip3?|npm|pnpm|yarn) (?:list|ls|show|view|freeze|outdated)|go (?:doc|list|version|env(?! -[wu]))"
    r"|(?:source|\.) \S*/activate|\S+(?: [a-z]+)* --help\Z|\S+ --version\Z)(?: |\Z)"
)
_CHECK_TARGET = r"(?:tests?|check|lint|build|compile|type-?check|bench|vet)(?:[:_-][\w:-]+)?"
_CHECKS = re.compile(
    r"(?:pytest|unittest|tox|nox|mypy|pyright|flake8|pylint|py_compile|compileall|ruff check|jest|vitest|mocha|tsc|tsgo"
    r"|eslint|biome (?:check|lint)|playwright test|rspec|phpunit|shellcheck|golangci-lint run|staticcheck|gofmt"
    r"|gcc|g\+\+|cc|clang(?:\+\+)?|rustc|javac|ctest|cmake --build|node --(?:test|check)|(?:ba)?sh -n|cargo clippy"
    r"|(?:ruff format|black|prettier|cargo fmt)(?: \S+)* --check"
    rf"|(?:go|cargo|dotnet|swift|zig|deno|mix|npm|pnpm|yarn|bun|mise)(?: run)? {_CHECK_TARGET}"
    rf"|(?:make|ninja|mvn|gradlew?)(?: -C \S+| -\S+| \d+| all| {_CHECK_TARGET})*\Z)(?: |\Z)"
)
# Options that give an effect to a program which otherwise only looks or checks.
_OPTIONS_WITH_AN_EFFECT = {
    "sed": r"-[a-zA-Z]*i.*|--in-place.*",
    "awk": r"inplace",
    "gawk": r"inplace",
    "find": r"-delete|-exec(?:dir)?|-ok(?:dir)?|-fprint.*",
    "fd": r"-[xX]|--exec.*",
    "sort": r"-o.*|--output.*",
    "gofmt": r"-w",
    "curl": r"-[a-zA-Z]*[XdFToO].*|--(?:request|data|form|json|upload-file|output|remote-name).*",
    "gh": r"-[XfF].*|--(?:method|field|raw-field|input).*",
}
_REWRITES_FILES = ("--fix", "--write")
# What stands before the program that really runs.
_PREFIX = re.compile(
    r"(?:(?:sudo|time|nice|nohup|env|timeout \S+|xargs(?: -\S+)*|npx(?: -y| --yes)?|bunx|uvx|\w+=\S*"
    r"|(?:uv|poetry|pipenv) run|(?:pnpm|bundle) exec|(?:\S*/)?python[\d.]* -m) )*"
)
_GIT_OPTIONS = re.compile(r"\Agit(?: -[Cc] \S+| --no-pager)+")
_LOOKING_VERB = re.compile(
    r"get|list|ls|(?:web|code)?search|read|find|(?:web)?fetch|glob|grep|view|show|describe|inspect|status|diff|think"
)
_ACTING_VERB = re.compile(
    r"create|add|set|update|edit|write|replace|delete|remove|clear|send|post|run|execute|mark|move|save|apply|and|or"
)


def only_looks(words: Sequence[str]) -> bool:
    """Return whether the command, without its redirections, is known to change nothing."""
    return _is_one_of(_LOOKS, words)


def is_a_check(words: Sequence[str]) -> bool:
    """Return whether the command tests, lints or builds, and so can safely be run again."""
    return _is_one_of(_CHECKS, words)


def _is_one_of(known: re.Pattern[str], words: Sequence[str]) -> bool:
    # With no space left inside a word, quoted text cannot pass for a subcommand or an option.
    text = " ".join(re.sub(r"\s", "_", word) for word in words)
    program, _, rest = _PREFIX.sub("", text, count=1).partition(" ")
    program = posixpath.basename(program)
    with_an_effect = _OPTIONS_WITH_AN_EFFECT.get(program)
    for argument in rest.split():
        if argument in _REWRITES_FILES or (with_an_effect and re.fullmatch(with_an_effect, argument)):
            return False
    return known.match(_GIT_OPTIONS.sub("git", f"{program} {rest}".strip())) is not None


def name_only_looks(tool_name: str) -> bool:
    """Return whether a tool's name shows that it only looks, as `mcp__github__list_issues` and `WebFetch` do."""
    own_name = tool_name.rpartition("__")[2]
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", own_name)]
    return any(map(_LOOKING_VERB.fullmatch, words)) and not any(map(_ACTING_VERB.fullmatch, words))
