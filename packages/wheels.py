"""The Python packages: `argwall`, and the command as `argwall-cli`.

`maturin build` would compile each binary again, so maturin only writes the metadata here.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from binaries import ROOT, Binaries, glibc_needed

PROJECTS = [ROOT / "bindings-python", ROOT / "cli"]


def write_metadata(project: Path, into: Path) -> Path:
    command = ["maturin", "pep517", "write-dist-info", "--metadata-directory", str(into)]
    subprocess.run(command, cwd=project, check=True, stdout=subprocess.DEVNULL)
    return next(into.glob("*.dist-info"))


def pack(metadata: Path, tag: str, out: Path) -> None:
    lines = ["Wheel-Version: 1.0", "Generator: argwall", "Root-Is-Purelib: false", f"Tag: {tag}"]
    (metadata / "WHEEL").write_text("\n".join(lines) + "\n")
    command = [sys.executable, "-m", "wheel", "pack", "--dest-dir", str(out), str(metadata.parent)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def pack_module(binaries: Binaries, out: Path) -> None:
    platform = binaries.platform
    with tempfile.TemporaryDirectory() as folder:
        metadata, package = write_metadata(PROJECTS[0], Path(folder)), Path(folder, "argwall")
        built = shutil.ignore_patterns("__pycache__", "*.so", "*.pyd")
        shutil.copytree(PROJECTS[0] / "python/argwall", package, ignore=built)
        name = "_native.pyd" if platform.os == "win32" else "_native.abi3.so"
        shutil.copy(binaries.module, package / name)
        tag = platform.wheel_tag(glibc_needed(binaries.module, platform))
        pack(metadata, f"cp310-abi3-{tag}", out)


def pack_command(binaries: Binaries, out: Path) -> None:
    platform = binaries.platform
    with tempfile.TemporaryDirectory() as folder:
        metadata = write_metadata(PROJECTS[1], Path(folder))
        scripts = metadata.with_suffix(".data") / "scripts"
        scripts.mkdir(parents=True)
        shutil.copy(binaries.command, scripts)
        tag = platform.wheel_tag(glibc_needed(binaries.command, platform))
        pack(metadata, f"py3-none-{tag}", out)


def pack_sources(out: Path) -> None:
    for project in PROJECTS:
        subprocess.run(["maturin", "sdist", "--out", str(out)], cwd=project, check=True)
