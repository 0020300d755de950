"""The npm packages: `argwall` and `argwall-cli`, and for each a package with one platform's binary.

The checkout's package.json names no binary package, since an install from source builds its own.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from binaries import LICENCES, ROOT, Binaries
from platforms import PLATFORMS

MANIFEST: dict[str, Any] = json.loads((ROOT / "package.json").read_text())
COMMON = {key: MANIFEST[key] for key in ("version", "license", "engines")}


def run(program: str, *arguments: str, cwd: Path) -> None:
    # On Windows `npm` is a batch file, which is found only by its full name.
    command = [shutil.which(program) or program, *arguments]
    subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def pack(manifest: dict[str, Any], files: dict[str, Path], out: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path, source in (files | {licence.name: licence for licence in LICENCES}).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, folder / path)
        (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
        run("npm", "pack", "--loglevel=error", "--pack-destination", str(out), cwd=folder)


def pack_binary(parent: str, name: str, binary: Path, binaries: Binaries, out: Path) -> None:
    platform = binaries.platform
    manifest = {
        "name": f"{parent}-{platform.name}",
        "description": f"The binary of {parent} for {platform.name}",
        **COMMON,
        "main": name,
        "os": [platform.os],
        "cpu": [platform.cpu],
        **({"libc": [platform.libc]} if platform.libc else {}),
        # Yarn would otherwise keep it in an archive, where it cannot run.
        "preferUnplugged": True,
    }
    pack(manifest, {name: binary}, out)


def pack_binaries(binaries: Binaries, out: Path) -> None:
    pack_binary("argwall", f"argwall.{binaries.platform.name}.node", binaries.addon, binaries, out)
    pack_binary("argwall-cli", binaries.command.name, binaries.command, binaries, out)


def binary_packages(parent: str) -> dict[str, str]:
    return {f"{parent}-{platform.name}": COMMON["version"] for platform in PLATFORMS.values()}


def pack_portable(out: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        built = Path(name)
        run("node", "bindings-node/build.mjs", "--javascript-to", name, cwd=ROOT)
        paths = [path.relative_to(built) for path in built.rglob("*") if path.is_file()]
        files = {f"bindings-node/dist/{path.as_posix()}": built / path for path in paths}
        for_source = ("devDependencies", "files", "scripts")
        library = {key: value for key, value in MANIFEST.items() if key not in for_source}
        library["optionalDependencies"] = binary_packages("argwall")
        pack(library, files | {"README.md": ROOT / "docs/node.md"}, out)

        command = {
            "name": "argwall-cli",
            "description": "The argwall command: a proxy that checks MCP tool calls",
            "keywords": MANIFEST["keywords"],
            **COMMON,
            "bin": {"argwall": "argwall.js"},
            "optionalDependencies": binary_packages("argwall-cli"),
        }
        files = {
            "argwall.js": ROOT / "packages/argwall-cli/argwall.js",
            "platform.js": built / "platform.js",
            "README.md": ROOT / "cli/README.md",
        }
        pack(command, files, out)
