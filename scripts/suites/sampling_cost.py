"""Measures what sampling without perf_event takes from a loop, from its first second, and compares that with the printed cost.

Separate runs differ by a tenth, which hides the cost. So dbgprof is suspended and continued in turn during each of many
runs, and the loop's pace is compared between those periods.
"""

import bisect
import re
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .checks import CUDA_GDB, Check, Faults, Setup, run, script, show, unless

# Whatever is due happens as soon as dbgprof goes on. This length is a multiple of the pause between two borrows of the loop's
# thread and of that between two polls of NVML, so that a period has no more of them than its share.
PERIOD: float = 0.6
LARGEST_COST: float = 0.02
LARGEST_ERROR: float = 0.015
LARGEST_RATIO_OF_SHORT_RUNS: float = 1.03
DEBUGGED: list[str] = [CUDA_GDB, "-batch", "-ex", "run", "--args"]


@dataclass(frozen=True)
class Loop:
    command: list[str]
    # Of a sampled and an unsampled period, in each run.
    pairs: int = 2


@dataclass(frozen=True)
class Run:
    # For each pair of a sampled and an unsampled period, the share of the sampled one that sampling took.
    costs: list[float]
    printed: float | None


def marks_in(output: Path) -> list[float]:
    return [float(at) for at in re.findall(r"^at ([\d.]+)\n", output.read_text(errors="replace"), re.MULTILINE)]


def pace(marks: list[float], start: float) -> float:
    inside = marks[bisect.bisect(marks, start) : bisect.bisect(marks, start + PERIOD)]
    return (inside[-1] - inside[0]) / (len(inside) - 1)


def run_once(setup: Setup, loop: Loop, turns: list[signal.Signals]) -> Run:
    output, stop, recording = Path("output"), Path("stop"), Path("loop.dbgprof")
    stop.unlink(missing_ok=True)
    starts: dict[signal.Signals, list[float]] = {signal.SIGCONT: [], signal.SIGTSTP: []}
    with open(output, "w") as file:
        command = [setup.dbgprof, "run", "-q", "--sampler", "ptrace", "-o", str(recording), "--", *loop.command]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, process_group=0)
        try:
            while not marks_in(output) and process.poll() is None:
                time.sleep(0.01)
            for turn in turns:
                process.send_signal(turn)
                starts[turn].append(time.monotonic())
                time.sleep(PERIOD)
        finally:
            stop.touch()
            process.send_signal(signal.SIGCONT)
            process.wait(30)
    if process.returncode != 0:
        raise OSError(f"{' '.join(command)} exited with status {process.returncode}:\n{output.read_text(errors='replace')[-2000:]}")
    marks = marks_in(output)
    costs = [1 - pace(marks, off) / pace(marks, on) for on, off in zip(starts[signal.SIGCONT], starts[signal.SIGTSTP])]
    report = setup.report(recording)
    return Run(costs, report["runs"][0]["overhead"] if report["runs"][0]["overhead_is_known"] else None)


def mean_and_error(values: list[float]) -> str:
    return f"{statistics.mean(values):.2%} ± {statistics.stdev(values) / len(values) ** 0.5:.2%}"


def judge_periods(setup: Setup, loop: Loop) -> Faults:
    # Every other run begins with an unsampled period, so that a loop which speeds up or slows down does not count as a cost.
    orders = [[signal.SIGCONT, signal.SIGTSTP], [signal.SIGTSTP, signal.SIGCONT]]
    runs = [run_once(setup, loop, orders[number % 2] * loop.pairs) for number in range(max(setup.repeat or 24, 2))]
    costs = [cost for each in runs for cost in each.costs]
    printed = [each.printed for each in runs if each.printed is not None]
    show(f"By the stopwatch, sampling takes {mean_and_error(costs)} of the loop's time; the median is {statistics.median(costs):.2%}.")
    show(f"In the first pair of periods of each run, it takes {mean_and_error([each.costs[0] for each in runs])}.")
    show(f"dbgprof gave a cost in {len(printed)} of {len(runs)} runs" + (f", {statistics.mean(printed):.2%} on average." if printed else "."))
    is_printed_right = not printed or abs(statistics.mean(printed) - statistics.mean(costs)) <= LARGEST_ERROR
    return unless(statistics.mean(costs) <= LARGEST_COST, "it costs too much") + unless(is_printed_right, "the printed cost is off")


def judge_short_runs(setup: Setup, sampler: str) -> Faults:
    """Times whole launch loops, with and without sampling in turn."""

    def seconds(*sampling: str) -> float:
        output = run("pair", [*sampling, *DEBUGGED, "./launch_loop", "6000"]).output
        return sum(map(float, re.findall(r"^(?:flux|limiter) ([\d.]+)", output, re.MULTILINE)))

    sampling = [setup.dbgprof, "run", "-q", "-o", "pair.dbgprof", "--sampler", sampler, "--"]
    ratios = [seconds(*sampling) / seconds() for _ in range(setup.repeat or 10)]
    show(f"sampled over unsampled: median {statistics.median(ratios):.3f}, range {min(ratios):.3f} to {max(ratios):.3f}")
    return unless(0 < statistics.median(ratios) <= LARGEST_RATIO_OF_SHORT_RUNS, "it costs too much")


def checks(setup: Setup) -> Iterator[Check]:
    yield Check("host", "openmp", partial(judge_periods, setup, Loop(["./paced_openmp"], pairs=10)), ["paced_openmp"])
    launches = Loop([*DEBUGGED, "./paced_launches-optimized"])
    yield Check("gpu", "launches", partial(judge_periods, setup, launches), ["paced_launches-optimized"], needs_gpu=True)
    yield Check("gpu", "cupy", partial(judge_periods, setup, Loop([*DEBUGGED, *script("paced_cupy.py")])), needs_gpu=True)
    for sampler in ("ptrace", "perf"):
        yield Check("short-runs", sampler, partial(judge_short_runs, setup, sampler), ["launch_loop"], needs_gpu=True)
