"""Reading agents' own configuration. A file that cannot be read counts as absent: the agent will say what is wrong."""

import io
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from dotenv.parser import parse_stream

Json = dict[str, Any]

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
    """JSON files, comments allowed, merged so that later ones win."""
    return merged(*(parse_jsonc(read_text(path)) for path in paths))


def merged(*layers: Json) -> Json:
    result: Json = {}
    for layer in layers:
        for key, value in layer.items():
            result[key] = merged(table(result.get(key)), value) if isinstance(value, dict) else value
    return result


def _dig(value: Any, keys: Iterable[str]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table(value: Any, *keys: str) -> Json:
    found = _dig(value, keys)
    return found if isinstance(found, dict) else {}


def tables(value: Any, *keys: str) -> list[Json]:
    found = _dig(value, keys)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def text(value: Any, *keys: str) -> str | None:
    found = _dig(value, keys)
    return found if isinstance(found, str) and found else None


def project_folders() -> list[Path]:
    """From the repository's root, if there is one, down to the working folder."""
    folders: list[Path] = []
    for folder in [Path.cwd(), *Path.cwd().parents]:
        folders.insert(0, folder)
        if (folder / ".git").exists():
            break
    return folders


def read_env_files(paths: Iterable[Path]) -> dict[str, str]:
    """Later files win."""
    bindings = [binding for path in paths for binding in parse_stream(io.StringIO(read_text(path)))]
    return {binding.key: binding.value for binding in bindings if binding.key and binding.value}
