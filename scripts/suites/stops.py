"""Checks the stop report of `dbgprof reach` on a real GPU, runs each command that it prints, and times `--stall`.

It needs nvcc, cuda-gdb, compute-sanitizer, PyTorch, Triton, Numba and Open MPI. Run it as an ordinary user. NAME.out keeps each
command's output, with the second at which each line came.
"""

import os
import re
import shlex
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .checks import TESTPROGS, Check, Faults, Setup, script, show

LIMIT_SECONDS: int = 70
STALL_SECONDS: int = 12
STALL_EXIT_CODE: int = 124
SOLVER: str = "late_faults-optimized"
RANK: str = "stuck_gpu_rank-optimized"


@dataclass
class Outcome:
    exit_code: int
    seconds: float
    lines: list[tuple[float, str]]

    def time_of(self, pattern: str) -> float | None:
        return next((at for at, line in self.lines if re.search(pattern, line)), None)

    def lacks(self, *patterns: str) -> Faults:
        """A sentence of the report can take two lines."""
        text = " ".join(line.strip() for _, line in self.lines)
        return [f"no match for {pattern}" for pattern in patterns if not re.search(pattern, text)]

    def commands(self) -> list[str]:
        return [line.strip() for _, line in self.lines if re.match(r"  (\w+=1 )?(dbgprof|compute-sanitizer) ", line)]


def run(name: str, command: str) -> Outcome:
    """The output goes to a file, because a hung helper keeps a pipe open."""
    lines: list[tuple[float, str]] = []
    with open(f"{name}.out", "w") as output, open(f"{name}.out", errors="replace") as reader:
        began, limited = time.monotonic(), ["timeout", "-s", "KILL", str(LIMIT_SECONDS), "sh", "-c", command]
        process = subprocess.Popen(limited, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True)
        has_ended = False
        while not has_ended:
            time.sleep(0.002)
            has_ended = process.poll() is not None
            lines += [(time.monotonic() - began, line) for line in reader.readlines()]
    Path(f"{name}.out").write_text(f"$ {command}\n" + "".join(f"{at:6.2f} {line}" for at, line in lines))
    return Outcome(process.returncode, time.monotonic() - began, lines)


def line_with(file: str, comment: str) -> str:
    lines = (TESTPROGS / "cuda" / file).read_text().splitlines()
    return rf"{file}:{next(number for number, line in enumerate(lines, 1) if line.endswith(comment))}\b"


def check_fault(name: str, program: str, fault: str, launch: str | None) -> Faults:
    """Two runs must lead to both lines. Every command that either prints is then run as it stands."""
    first = run(name, f"dbgprof reach --batch -o {name}.dbgprof -- {program}")
    faults, known = first.lacks("device exception"), list(first.lines)
    pending = first.commands()
    for number, command in enumerate(pending, 1):
        if command in pending[: number - 1]:
            continue
        outcome = run(f"{name}-{number}", command.replace(" reach ", f" reach -o {name}-{number}.dbgprof ", 1))
        if "BLOCKING" in command:
            known += outcome.lines
            pending += outcome.commands()
        else:
            faults += outcome.lacks("<<<.*>>>" if "--hit" in command else "Invalid __global__ write|Device-side assert|Assertion")
    both_runs = Outcome(0, 0, known)
    faults += both_runs.lacks(rf" in kernel \S+( \(grid \d+\))?: (\S+ at )?{fault}")
    faults += both_runs.lacks(rf"made in \S+ at {launch}") if launch else []
    return faults if len(pending) >= 2 else [*faults, "too few commands were printed"]


def check_stall(setup: Setup, name: str, job: str, place: str) -> Faults:
    outcome = run(name, f"dbgprof reach --batch --stall {STALL_SECONDS}s -o {name}.dbgprof -- {job}")
    began, named = outcome.time_of("last turn"), outcome.time_of(place)
    if began is None or named is None or outcome.exit_code != STALL_EXIT_CODE:
        return [*outcome.lacks("last turn", place), f"exit code {outcome.exit_code}"]
    delay = named - began - STALL_SECONDS
    show(f"{name}: the line came {delay:.2f} s after the limit")
    differing = [process["rank"] for process in setup.report(f"{name}.dbgprof")["stop"]["processes"] if process["differs"]]
    return ["it came late"] * (delay > 2) + [f"ranks {differing} differ"] * (differing != [2])


def check_slow(job: str) -> Faults:
    outcome = run("slow", f"dbgprof reach --batch --stall {STALL_SECONDS}s -- {job}")
    return outcome.lacks("last turn", "the debugger was not started")


def benchmark(repeat: int) -> Faults:
    """The rivals take turns to go first. A short run of each is taken off, which leaves the loop."""
    rivals = {"alone": "", "reach": "dbgprof reach --stall 1m --"}
    seconds: dict[tuple[str, int], list[float]] = {(rival, turns): [] for rival in rivals for turns in (10, 20_010)}
    for lap in range(repeat):
        for rival, turns in sorted(seconds, reverse=lap % 2 == 1):
            seconds[rival, turns].append(run("benchmark", f"{rivals[rival]} ./{SOLVER} direct {turns}").seconds)
    alone, watched = (statistics.median(seconds[rival, 20_010]) - statistics.median(seconds[rival, 10]) for rival in rivals)
    show(f"840,000 launches: alone {alone:.3f} s, with --stall {watched:.3f} s, {watched / alone:.3f} times; {seconds}")
    return ["it costs over 2%"] * (watched > 1.02 * alone)


def checks(setup: Setup) -> Iterator[Check]:
    # The printed commands are run as they stand.
    os.environ["PATH"] = f"{Path(setup.dbgprof).parent}:{os.environ['PATH']}"

    def fault(name: str, program: str, file: str, has_launch: bool = True, line: str = "") -> Check:
        launch = line_with(file, "the launch") if has_launch else None
        judge = partial(check_fault, name, program, line or line_with(file, "the fault"), launch)
        return Check("faults", name, judge, [SOLVER], needs_gpu=True)

    yield fault("optimized", f"./{SOLVER} direct 3000 2990", "late_faults.cu")
    yield fault("last-launch", f"./{SOLVER} direct 1 1", "late_faults.cu")
    yield fault("graph", f"./{SOLVER} graph 3000 2990", "late_faults.cu", has_launch=False)
    yield fault("triton", shlex.join(script("triton_fault.py")), "triton_fault.py")
    yield fault("numba", shlex.join(script("numba_fault.py")), "numba_fault.py")
    yield fault("assert", shlex.join(script("torch_assert.py")), "torch_assert.py", line=r"Index\w+\.cu:\d+")

    torchrun = f"torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 4 {shlex.quote(script('stuck_rank.py')[1])}"
    jobs = [("mpirun", f"mpirun --oversubscribe -n 4 ./{RANK}", "stuck_gpu_rank.cu"), ("torchrun", torchrun, "stuck_rank.py")]
    for mode, comment in {"host": "stuck on the host", "kernel": "stuck in the kernel"}.items():
        for launcher, job, file in jobs:
            judge = partial(check_stall, setup, f"{launcher}-{mode}", f"{job} {mode}", line_with(file, comment))
            yield Check(f"{mode}-stalls", launcher, judge, [RANK], needs_gpu=True)
    yield Check("host-stalls", "slow", partial(check_slow, f"{torchrun} slow"), needs_gpu=True)
    yield Check("speed", "stall", partial(benchmark, setup.repeat or 7), [SOLVER], needs_gpu=True)
