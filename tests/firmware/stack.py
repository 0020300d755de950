#!/usr/bin/env python3
"""Bounds the stack of each exported function of a Thumb-2 ELF file, for every input.

A function's frame is the sum of all its decrements of `sp`, and its bound adds the deepest function
that it calls. Recursion, a frame of variable size and a table of function pointers are errors. To
save space the compiler makes some calls through a register, so taking a function's address counts
as calling it. A callback's own stack is not counted. Link with `--emit-relocs`.
"""

import re
import subprocess
import sys
from dataclasses import dataclass, field


@dataclass
class Function:
    name: str
    frame: int = 0
    # Saving `lr` around an outlined sequence; such saves do not nest.
    spill: int = 0
    calls: set[int] = field(default_factory=set)
    tail_calls: set[int] = field(default_factory=set)


def tool(name: str, *arguments: str) -> list[str]:
    return subprocess.check_output([f"arm-none-eabi-{name}", *arguments], text=True).splitlines()


def pushed_bytes(registers: str) -> int:
    total = 0
    for item in registers[registers.index("{") + 1 : registers.index("}")].split(", "):
        first, _, last = item.partition("-")
        count = int(last[1:]) - int(first[1:]) + 1 if last else 1
        total += count * (8 if item[0] == "d" else 4)
    return total


def read(elf: str) -> dict[int, Function]:
    functions: dict[int, Function] = {}
    function, has_left = Function(""), False
    for line in tool("objdump", "-dC", "--no-show-raw-insn", elf):
        if start := re.fullmatch(r"([0-9a-f]+) <(.*)>:", line):
            function = functions[int(start[1], 16)] = Function(start[2])
            continue
        if not (instruction := re.match(r"\s+[0-9a-f]+:\t(\S+)\t?(.*)", line)):
            continue
        code, operands = instruction[1], instruction[2]
        if re.match(r"v?push", code) or (code.startswith("stmdb") and operands.startswith("sp!")):
            function.frame += pushed_bytes(operands)
        elif spill := re.match(r"lr, \[sp, #-(\d+)\]!", operands):
            function.spill = max(function.spill, int(spill[1]))
        elif store := re.search(r"\[sp, #-(\d+)\]!", operands):
            function.frame += int(store[1])
        elif code.startswith("sub") and operands.startswith("sp,"):
            if not (size := re.match(r"sp, (?:sp, )?#(\d+)", operands)):
                sys.exit(f"{function.name} has a frame of variable size")
            function.frame += int(size[1])
        elif code.startswith(("b", "cb")) and (target := re.search(r"([0-9a-f]+) <", operands)):
            is_call = re.fullmatch(r"bl(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?", code)
            calls = function.tail_calls if has_left and not is_call else function.calls
            if is_call or not operands.split("<", 1)[1].startswith(function.name + "+"):
                calls.add(int(target[1], 16))
        has_left = code in ("pop", "pop.w", "ldmia.w") and "lr}" in operands
    return functions


def add_taken_addresses(elf: str, functions: dict[int, Function]) -> None:
    section = ""
    for line in tool("readelf", "-rW", elf):
        section = line if line.startswith("Relocation section") else section
        taken = re.match(r"(\w+) +\w+ R_ARM_(?:ABS32|THM_MOVW_ABS_NC) +(\w+)", line)
        # The address of a Thumb function is odd.
        if taken and (callee := int(taken[2], 16) - 1) in functions:
            if ".rel.text" not in section:
                sys.exit(f"a table points to {functions[callee].name}")
            functions[around(int(taken[1], 16), functions)].calls.add(callee)


def around(address: int, functions: dict[int, Function]) -> int:
    return max(start for start in functions if start <= address)


class Depths:
    def __init__(self, functions: dict[int, Function]) -> None:
        self.functions = functions
        self.known: dict[int, tuple[int, list[str]] | None] = {}

    def of(self, address: int) -> tuple[int, list[str]]:
        """The bound, and the chain of calls that reaches it."""
        start = around(address, self.functions)
        function = self.functions[start]
        if start in self.known:
            return self.known[start] or sys.exit(f"{function.name} is recursive")
        self.known[start] = None
        own = function.frame + function.spill
        below, chain = max(map(self.of, function.calls), default=(0, []))
        deepest = (own + below, [f"{own:6} {function.name}", *chain])
        self.known[start] = deepest = max([deepest, *map(self.of, function.tail_calls)])
        return deepest


def main(elf: str, *explained: str) -> None:
    functions = read(elf)
    add_taken_addresses(elf, functions)
    depths = Depths(functions)
    for address, function in functions.items():
        if function.name.startswith("argwall_") and "::" not in function.name:
            bound, chain = depths.of(address)
            print(bound, function.name)
            if function.name in explained:
                print(*chain, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
