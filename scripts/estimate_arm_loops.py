"""Estimates with llvm-mca how near to their peak the compiled AArch64 matrix products run.

The peak is that of the loop's multiply-adds alone. It fails if any inner loop touches the stack, or
if a main tile's loop is below its goal.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# LLVM's neoverse-n1 is a Cortex-A76, and its cortex-a76 is really an A57. The N2 is a Cortex-A710.
GOALS = {"neoverse-n1": 0.85, "cortex-a53": 0.70, "neoverse-n2": 0.85}


@dataclass(frozen=True)
class Format:
    name: str
    multiply_add: str  # How its instruction starts.
    # The columns of each core's main tiles. The planner takes a narrower one only for a remainder.
    widths: dict[str, tuple[int, ...]]
    lanes: int = 4  # The sums in a vector of its tiles.


FORMATS = (
    Format("f32", r"fmla v\d+\.4s", {"neoverse-n1": (8, 12, 16), "cortex-a53": (8,)}),
    Format("int8 smlal", "smlal", {"neoverse-n1": (8, 12, 16), "cortex-a53": (8, 12, 16)}),
    Format("int8 sdot", "sdot", {"neoverse-n1": (8, 12, 16)}),
    Format("fp16 to f32", r"fmla v\d+\.8h", {"neoverse-n1": (8, 12, 16)}),
    Format("fp16", r"fmla v\d+\.8h", {"neoverse-n1": (16, 24, 32)}, lanes=8),
    Format("int8 usmmla", "usmmla", {"neoverse-n2": (12, 16)}),
    Format("bf16", "bfmmla", {"neoverse-n2": (12, 16)}),
)


@dataclass(frozen=True)
class Loop:
    format: Format
    pixels: int
    columns: int
    instructions: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.format.name} {self.pixels}x{self.columns}{' split' * self.splits_loads}"

    @property
    def multiply_adds(self) -> list[str]:
        return [each for each in self.instructions if re.match(self.format.multiply_add, each)]

    @property
    def splits_loads(self) -> bool:
        return any(re.match(r"mov v\d+\.d\[1\], x", each) for each in self.instructions)

    @property
    def spills(self) -> bool:
        return any(re.search(r"\[sp\b|^st", each) for each in self.instructions)


def output_of(*command: str | Path, text: str = "") -> str:
    return subprocess.run(command, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout


def innermost_loops(function: str) -> Iterator[tuple[str, ...]]:
    """Each run of instructions without a branch that ends in one back to its start."""
    run: dict[int, str] = {}
    for address, text in re.findall(r"^ *([0-9a-f]+):\s+(.*?)\s*(?://.*)?$", function, re.M):
        instruction = " ".join(text.split())
        branch = re.match(
            r"((?:b|b\.\w+|b[a-z]{2}(?:\.w)?|[ct]bn?z) .*?)0x([0-9a-f]+) <", instruction
        )
        run[int(address, 16)] = f"{branch[1]}." if branch else instruction
        if branch:
            if (start := int(branch[2], 16)) in run:
                yield tuple(each for at, each in run.items() if at >= start)
            run = {}


def loops_in(objects: list[Path]) -> Iterator[Loop]:
    listing = output_of("llvm-objdump-19", "-d", "--demangle", "--no-show-raw-insn", *objects)
    for function in listing.split("\n\n"):
        tile = re.match(r"[0-9a-f]+ <.*?::run_tiles<(\d+), (\d+)>", function)
        if tile is None:
            continue
        lanes = 8 if "FloatEpilogue<falconet::cpu::neon_fp16::HalfLanes>" in tile[0] else 4
        for instructions in innermost_loops(function):
            for each in FORMATS:
                loop = Loop(each, int(tile[1]), lanes * int(tile[2]), instructions)
                if each.lanes == lanes and loop.multiply_adds:
                    yield loop


def cycles(instructions: list[str], core: str) -> int:
    report = output_of(
        *("llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", "-iterations=100"),
        *("-all-views=false", "-summary-view"),
        text="\n".join(instructions),
    )
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0])


def share_of_peak(loop: Loop, core: str) -> float:
    return cycles(loop.multiply_adds, core) / cycles(list(loop.instructions), core)


def main_loop(loops: list[Loop], kind: Format, columns: int) -> Loop:
    """The longest loop of the tallest tile of that width."""
    fitting = [each for each in loops if (each.format, each.columns) == (kind, columns)]
    if not fitting:
        sys.exit(f"error: no loop was found for {kind.name} with {columns} columns")
    return max(
        fitting, key=lambda each: (each.pixels, len(each.multiply_adds), not each.splits_loads)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", type=Path, default=Path("build/aarch64"))
    objects = sorted(parser.parse_args().build.glob("**/falconet_kernels_neon*.dir/**/*.o"))
    if not objects:
        parser.error("there are no AArch64 kernels in that folder; `scripts/test arm` builds them")
    loops = list(loops_in(objects))
    faults = [f"{loop} spills" for loop in loops if loop.spills]
    print(f"{len(loops)} inner loops, of which {len(faults)} spill")
    for kind in FORMATS:
        for core, widths in kind.widths.items():
            for loop in (main_loop(loops, kind, columns) for columns in widths):
                share = share_of_peak(loop, core)
                print(f"{loop!s:18} {share:6.1%} as {core}")
                if share < GOALS[core]:
                    faults.append(f"{loop} is below {GOALS[core]:.0%} as {core}")
    for fault in faults:
        print(f"error: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
