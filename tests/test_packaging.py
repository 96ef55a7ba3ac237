import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from lab.product import LCS, copy_the_source
from littlecoder_status.store import schema

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
VERSION = PROJECT["project"]["version"]


def test_the_wheel_holds_every_file_and_no_other_top_level_package(tmp_path):
    checkout = tmp_path / "checkout"
    copy_the_source(checkout)
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, checkout], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
        wheel.extractall(tmp_path / "site")
    assert packed == {
        f"{package.replace('.', '/')}/{path.relative_to(checkout / folder).as_posix()}"
        for package, folder in PROJECT["tool"]["setuptools"]["package-dir"].items()
        for path in (checkout / folder).rglob("*")
        if path.is_file()
    }
    for command in ("lcs", "littlecoder-status"):
        done = subprocess.run(
            [Path(LCS).with_stem(command), "--version"],
            env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
            cwd=tmp_path,
            capture_output=True,
        )
        assert done.stdout.decode().strip() == f"lcs, version {VERSION}, store format {schema.VERSION}"


def test_the_changelog_begins_with_this_version():
    assert (ROOT / "CHANGELOG.md").read_text("utf-8").startswith(f"# Changelog\n\n## {VERSION}\n")
