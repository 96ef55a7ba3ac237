import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from littlecoder_status.store import schema

ROOT = Path(__file__).parent.parent
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]


def test_the_wheel_holds_every_file_and_no_other_top_level_package(tmp_path):
    checkout = tmp_path / "checkout"
    shutil.copytree(
        ROOT, checkout, symlinks=True, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    )
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, checkout], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
        wheel.extractall(tmp_path / "site")
    walked = os.walk(checkout / "littlecoder_status", followlinks=True)
    assert packed == {
        (Path(folder) / name).relative_to(checkout).as_posix() for folder, _, names in walked for name in names
    }
    for command in ("lcs", "littlecoder-status"):
        done = subprocess.run(
            [Path(sys.executable).with_name(command), "--version"],
            env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
            cwd=tmp_path,
            capture_output=True,
        )
        assert done.stdout.decode().strip() == f"lcs, version {VERSION}, store format {schema.VERSION}"


def test_the_changelog_begins_with_this_version():
    assert (ROOT / "CHANGELOG.md").read_text("utf-8").startswith(f"# Changelog\n\n## {VERSION}\n")
