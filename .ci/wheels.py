"""Fails if a pinned runtime dependency with native code has no wheel for macOS 13, and so would need a compiler.

A wheel for macOS 13 also serves later versions.
"""

import subprocess
import sys
import tempfile
import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PLATFORMS = ("macosx_13_0_arm64", "macosx_13_0_x86_64")


def native_dependencies() -> set[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    waiting = [(text, "") for text in project["dependencies"]]
    seen, native = set(), set()
    while waiting:
        text, extra = entry = waiting.pop()
        wanted = Requirement(text)
        if entry in seen or (wanted.marker and not wanted.marker.evaluate({"extra": extra})):
            continue
        seen.add(entry)
        installed = distribution(wanted.name)
        if "-none-any" not in (installed.read_text("WHEEL") or ""):
            native.add(installed.name)
        waiting += [(text, extra) for text in installed.requires or () for extra in ("", *wanted.extras)]
    return native


def main() -> None:
    names = sorted(native_dependencies())
    options = ["--quiet", "--no-deps", "--only-binary=:all:", f"--constraint={ROOT / 'constraints.txt'}"]
    for platform in PLATFORMS:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "pip", "download", *options, f"--platform={platform}", f"--dest={folder}"]
            if subprocess.run([*command, *names]).returncode:
                sys.exit(f"A pin has no wheel for {platform}. Choose a version that has one.")


if __name__ == "__main__":
    main()
