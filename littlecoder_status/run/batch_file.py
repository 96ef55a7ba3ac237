"""Command lines for a `.cmd` launcher, as npm installs them on Windows."""

import errno
import re
from pathlib import PureWindowsPath


def is_a_batch_file(program: str) -> bool:
    return PureWindowsPath(program).suffix.lower() in (".cmd", ".bat")


def command_line(command: list[str], shell: str) -> str:
    """Return a command line whose arguments stay text. Unquoted, cmd.exe would act on `&` and expand `%PATH%`."""
    if any(re.search("[\r\n]", word) for word in command):
        raise OSError(errno.EINVAL, "a .cmd launcher cannot be given a line break, so put that text in a file")
    return f'"{shell}" /e:ON /v:OFF /d /s /c "{" ".join(map(_quoted, command))}"'


def _quoted(word: str) -> str:
    # The program behind the launcher halves the backslashes before a quotation mark.
    word = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word)
    # `%cd:~,%` expands to nothing. It separates a percent sign from the next name, so that is not expanded.
    return '"' + word.replace('"', '""').replace("%", "%%cd:~,%") + '"'
