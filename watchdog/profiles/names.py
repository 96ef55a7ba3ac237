"""Patterns for the names that agents commonly give their tools.

Some agents call an MCP server's tool `<server>_<tool>`, as in `github_create_issue`. So a pattern takes a name only if
it knows every word in it.
"""

_FILE_WORDS = (
    "files?|text|notebook|cell|code|content|lines?|range|image|diff|str|string|fs|dir|directory|tool|based|"
    "new|existing|many|multi|multiple|single|apply|search|find|and|or|to|in|into|from"
)
_SHELL_WORDS = "run|exec|execute|in|local|commands?|cmd|session|tool"


def _made_of(main_words: str, other_words: str) -> str:
    """Match a name that has one of the main words, and otherwise only words of either list."""
    any_word = f"(?:{main_words}|{other_words})"
    # goose once put the name of its own extension before each tool's.
    return rf"(?i:(?:developer__)?(?:{any_word}[-_]?){{0,4}}(?:{main_words})(?:[-_]?{any_word}){{0,4}})"


READ = _made_of("read|view|open", _FILE_WORDS)
EDIT = _made_of("edits?|editor|write|create|replace|patch|insert|delete|apply_?diff", _FILE_WORDS)
SHELL = (
    _made_of("sh|bash|shell|powershell|pwsh|terminal", _SHELL_WORDS) + "|(?i:(?:exec|execute|run)(?:_commands?|_cmd)?)"
)
QUESTION = r"(?i:ask|questions?|ask_?(?:user|human|followup)?_?(?:questions?)?|request_user_input)"
PLAN = (
    r"(?i:todos?|(?:todo__)?todo_?(?:list_?)?write|(?:update|set|write|manage)_?(?:plan|todos?)(?:_?list)?"
    r"|task_tracker)"
)
TASK = r"(?i:task_?(?:create|update)|(?:create|add|update)_?task)"
PROPOSAL = r"(?i:exit_?plan(?:_?mode)?)"
ANSWER = "attempt_completion|final_answer|finish"
SKILL = r"(?i:(?:(?:use|load|activate|get|read)_?)?skills?)"
TOOL_SEARCH = r"(?i:tools?_?search|(?:search|find|load)_?tools?)"
REMOVE = r"(?i:delete_?files?)"
