"""Small programs that stand in for an agent or an editor, and their environment, on any system."""

import os
import sys

_NEEDED_ON_WINDOWS = ("COMSPEC", "PATH", "PATHEXT", "SYSTEMROOT", "TEMP")


def write_program(path, source):
    """Write Python source as a command of this name, and return its file. On Windows that is a `.cmd` launcher."""
    if sys.platform == "win32":
        path.with_suffix(".py").write_text(source, "utf-8")
        path.with_suffix(".cmd").write_text(f'@"{sys.executable}" "%~dpn0.py" %*\n', "oem")
        return path.with_suffix(".cmd")
    path.write_text(f"#!{sys.executable}\n{source}", "utf-8")
    path.chmod(0o755)
    return path


def home_variables(home):
    """Return the variables that make a folder the user's home. Windows ignores HOME."""
    return {"HOME": str(home), "USERPROFILE": str(home)}


def least_environment():
    """Return only the variables that the system needs to start a program."""
    return {name: os.environ[name] for name in _NEEDED_ON_WINDOWS} if sys.platform == "win32" else {}
