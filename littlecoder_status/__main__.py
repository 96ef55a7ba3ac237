"""The entry point of `lcs`."""

import gc
import io
import sys


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if sys.argv[1:] == ["statusline"]:  # it runs on every message, and the other commands are slow to import
        from .claude_statusline import render

        render.main()
    else:
        if sys.platform == "win32":
            from . import windows_console

            windows_console.enable_escape_sequences()
        gc.disable()  # imports make no garbage, and looking for it would slow down `lcs status`
        from .cli import lcs

        gc.freeze()
        gc.enable()
        lcs(prog_name="lcs")


if __name__ == "__main__":
    main()
