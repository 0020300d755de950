"""Builds the library for bare metal, links firmware with it, and runs that under QEMU."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET_DIR = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
CORTEX_M4 = "thumbv7em-none-eabihf"
RISCV = "riscv32imc-unknown-none-elf"
C_FLAGS = {
    CORTEX_M4: "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16",
    "thumbv7em-none-eabi": "-mcpu=cortex-m4 -mthumb -mfloat-abi=soft",
    "thumbv6m-none-eabi": "-mcpu=cortex-m0plus -mthumb",
    RISCV: "-march=rv32imc -mabi=ilp32",
}
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def run(*command: str | Path, env: dict[str, str] | None = None, stdin: bytes = b"") -> bytes:
    """The output of a command. If it fails, so does this program."""
    try:
        done = subprocess.run(
            command, cwd=ROOT, env=os.environ | (env or {}), input=stdin, capture_output=True
        )
    except FileNotFoundError:
        sys.exit(f"error: {command[0]} is not installed")
    if done.returncode != 0:
        sys.stderr.buffer.write(done.stdout[-2000:] + done.stderr)
        sys.exit(f"error: {Path(command[0]).name} failed")
    return done.stdout


def argwall() -> Path:
    """The command: `$ARGWALL`, or else this checkout's."""
    if "ARGWALL" in os.environ:
        return Path(os.environ["ARGWALL"]).resolve()
    run("cargo", "build", "--quiet", "--locked", "--workspace", "--all-features", "--bins")
    return TARGET_DIR / "debug/argwall"


def sysroot(target: str) -> Path:
    """Rust's own sysroot if it has `target`, or else one that is built for it."""
    own = Path(run("rustc", "--print", "sysroot").decode().strip())
    if (own / "lib/rustlib" / target).is_dir():
        return own
    built = TARGET_DIR / "sysroot" / run("rustc", "-V").decode().split()[1]
    run(ROOT / "tests/firmware/sysroot", built, target)
    return built


def library(target: str, features: list[str]) -> Path:
    """The library as one object. The archive beside it also has the compiler's routines."""
    path = TARGET_DIR / target / "objects" / "+".join(features) / "argwall.o"
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = {
        f"CARGO_TARGET_{target.upper().replace('-', '_')}_RUSTFLAGS": f"--sysroot={sysroot(target)}"
    }
    run(
        *("cargo", "rustc", "--quiet", "--locked", "-p", "argwall-c", "--crate-type", "staticlib"),
        *("--profile", "firmware", "--target", target, "--no-default-features"),
        *("--features", ",".join(features), "--", f"--emit=obj={path}"),
        env=flags,
    )
    shutil.copy(TARGET_DIR / target / "firmware/libargwall.a", path.parent)
    return path


def board(target: str) -> str:
    """The source of the start-up code and the console."""
    return "tests/firmware/riscv.c" if target == RISCV else "tests/firmware/board.c"


def link(target: str, output: Path, library: Path, *inputs: str | Path) -> None:
    """Links firmware with no heap, for QEMU.

    An Arm has newlib's and libgcc's routines. RV32 has no libc, and takes them from Rust's archive.
    """
    if target == RISCV:
        compiler = ["riscv64-unknown-elf-gcc", "-ffreestanding", "-nostdlib"]
        last = [str(library.with_name("libargwall.a"))]
    else:
        compiler = ["arm-none-eabi-gcc", "-nostartfiles", "--specs=nano.specs"]
        last = ["-Wl,--no-enum-size-warning", "-T", "examples/firmware/link.ld"]
    run(
        *(*compiler, *C_FLAGS[target].split(), "-std=c11", "-Os", *WARNINGS),
        *("-ffunction-sections", "-fdata-sections", "-Iffi-c/include", "-Itests/c"),
        f"-Wl,--gc-sections,-z,noexecstack,-Map={output}.map",
        *(*inputs, library, *last, "-o", output),
    )


def sections(firmware: Path) -> dict[str, int]:
    listing = run("size", "-A", firmware).decode()
    return {name: int(size) for name, size in re.findall(r"^(\.\S+) +(\d+)", listing, re.MULTILINE)}


def flash(firmware: Path) -> int:
    sizes = sections(firmware)
    return sum(sizes.get(name, 0) for name in (".text", ".rodata", ".data", ".sdata"))


def ram(firmware: Path) -> int:
    sizes = sections(firmware)
    return sum(sizes.get(name, 0) for name in (".data", ".sdata", ".bss", ".sbss"))


def flash_of_sources(firmware: Path) -> int:
    """What the C files put in flash: all but the library and the routines that it calls."""
    placed = Path(f"{firmware}.map").read_text().split("Linker script and memory map")[1]
    pattern = r"^ \.(?:vectors|text|s?rodata|s?data)\S*\s+0x[0-9a-f]+\s+0x([0-9a-f]+) (.*)"
    pieces = re.findall(pattern, placed, re.MULTILINE)
    return sum(int(size, 16) for size, file in pieces if not file.endswith(("argwall.o", ")")))


def emulate(target: str, firmware: Path, requests: Path) -> bytes:
    """Runs firmware with `requests` in memory of its own, and gives what it prints."""
    if target == RISCV:
        return run("timeout", "300", "qemu-riscv32", firmware, stdin=requests.read_bytes())
    return run(
        *(
            "timeout",
            "300",
            "qemu-system-arm",
            "-M",
            "mps2-an386",
            "-display",
            "none",
            "-nodefaults",
        ),
        *("-icount", "shift=6", "-chardev", "stdio,id=console", "-kernel", firmware),
        *("-semihosting-config", "enable=on,target=native,chardev=console"),
        *(
            "-device",
            f"loader,addr=0x21000000,force-raw=on,file={str(requests).replace(',', ',,')}",
        ),
    )
