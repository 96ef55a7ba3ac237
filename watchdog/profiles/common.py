"""Patterns and remedies that several profiles share."""

REMINDER = "system-reminder"
QUEUED_MESSAGE = r"The user sent [\w ]*message[\w ]*:\s*(.*?)\s*(?:Please address|IMPORTANT: After|\Z)"
PROJECT_RULES = r"#+ [^\n]{0,40}(?:AGENTS|CLAUDE|QWEN)\.md"
SUGGESTION = r"\[SUGGESTION MODE"
TITLE = r"(?i:title generator|(?:generate|write|create|suggest)\b.{0,40}\btitle\b)"
IN_A_JSON_STRING = r'(?:[^"\\]|\\.)*+'
PATCH_APPLIED = r"Success\. Updated the following files:"

WITHOUT_PRUNING = {
    "message": "`lcs run` has switched the agent's own pruning off, so this was a rewind, or a rewrite of its own."
}
