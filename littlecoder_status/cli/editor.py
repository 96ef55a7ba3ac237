"""Opens a text in the user's editor."""

import os
import shlex
import shutil
import sys

import click


def edit_text(text: str) -> str:
    """Return the text as the user has saved it, or raise ClickException."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or None
    try:
        if editor and sys.platform == "win32":
            editor = _in_quotes(editor)
        return click.edit(text, editor, require_save=False, extension=".md") or ""
    except UnicodeError:
        raise click.ClickException("The editor did not save it as UTF-8. Nothing has changed.") from None
    except ValueError:
        raise click.ClickException("VISUAL or EDITOR has a quotation mark that is not closed. Correct it.") from None


def _in_quotes(editor: str) -> str:
    """Return a Windows command that click can start. It drops unquoted backslashes, and finds no `code.cmd`."""
    words = [editor] if shutil.which(editor) else [word.strip('"') for word in shlex.split(editor, posix=False)]
    if words:
        words[0] = shutil.which(words[0]) or words[0]
    return " ".join(f'"{word}"' for word in words)
