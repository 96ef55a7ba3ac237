"""Readers of agents' own configuration. An unreadable file counts as absent: the agent will say what is wrong."""

import io
import json
import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from dotenv import dotenv_values

Json = dict[str, Any]

logging.getLogger("dotenv").setLevel(logging.ERROR)  # a bad line is for the agent to warn of

_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


def read_text(path: Path | str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except (OSError, ValueError):
        return ""


def parse_jsonc(text: str) -> Json:
    try:
        return table(json.loads(_TRAILING_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text))))
    except (ValueError, RecursionError):
        return {}


def read_yaml(path: Path | str) -> Json:
    try:
        return table(yaml.safe_load(read_text(path)))
    except (yaml.YAMLError, RecursionError):
        return {}


def read_layers(paths: Iterable[Path | str]) -> Json:
    """Read JSON files that may have comments, and merge them. Later files win."""
    return merged(*(parse_jsonc(read_text(path)) for path in paths))


def merged(*layers: Json) -> Json:
    result: Json = {}
    for layer in layers:
        for key, value in layer.items():
            result[key] = merged(table(result.get(key)), value) if isinstance(value, dict) else value
    return result


def _lookup(value: Any, keys: Iterable[str]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table(value: Any, *keys: str) -> Json:
    found = _lookup(value, keys)
    return found if isinstance(found, dict) else {}


def tables(value: Any, *keys: str) -> list[Json]:
    found = _lookup(value, keys)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def text(value: Any, *keys: str) -> str | None:
    found = _lookup(value, keys)
    return found if isinstance(found, str) and found else None


def project_folders() -> list[Path]:
    """Return the folders from the repository's root, or else the file system's, down to the working folder."""
    folders: list[Path] = []
    for folder in [Path.cwd(), *Path.cwd().parents]:
        folders.insert(0, folder)
        if (folder / ".git").exists():
            break
    return folders


def read_env_files(paths: Iterable[Path]) -> dict[str, str]:
    """Return the variables that these .env files set. Later files win."""
    files = [dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False) for path in paths]
    return {name: value for variables in files for name, value in variables.items() if value}
