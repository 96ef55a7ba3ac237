"""What a user does to steer a conversation, for tests that see lcs only from outside."""

import shlex
import sys

from .product import lcs


def edit_summary(folder, text, expect=0):
    """Runs `lcs summary --edit` with an editor that saves this text."""
    script = folder / "editor.py"
    script.write_text(f"import pathlib, sys; pathlib.Path(sys.argv[1]).write_text({text!r})")
    return lcs("summary", "--edit", env={"VISUAL": shlex.join([sys.executable, str(script)])}, expect=expect)
