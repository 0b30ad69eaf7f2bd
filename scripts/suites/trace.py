"""Checks dbgprof's view of the GPU against the stopwatches and CUDA events of programs.

It needs nvcc, cuda-gdb, compute-sanitizer, CuPy and PyTorch. It leaves NAME.dbgprof for each case, with the true values in NAME.json.
tests/fixtures/traces keeps some of them.
"""

import contextlib
import json
import re
import statistics
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .checks import Check, Faults, Report, Setup, run, script, show, unless

LIMIT_SECONDS: int = 100
OPTIMIZED: str = "./five_kernels-optimized"
DEBUG: str = "./five_kernels"
RACE: str = "./late_race-optimized"
Figures = dict[str, float]


def figures_of(command: list[str]) -> Figures:
    """Returns each line `name number` of the output, the last of each name."""
    finished = run("figures", command, LIMIT_SECONDS)
    if finished.exit_code:
        raise OSError(f"{command} exited with {finished.exit_code}: {finished.output[-1000:]}")
    return {name: float(value) for name, value in re.findall(r"^(\w+) ([\d.]+)$", finished.output, re.MULTILINE)}


def record(setup: Setup, name: str, options: list[str], command: list[str], truth: Figures) -> tuple[Figures, Report]:
    figures = {**figures_of([setup.dbgprof, "run", "-o", f"{name}.dbgprof", *options, "--", *command]), **truth}
    Path(f"{name}.json").write_text(json.dumps(figures) + "\n")
    return figures, setup.report(f"{name}.dbgprof")


def judge(name: str, is_right: bool, figures: str) -> Faults:
    show(f"{name}: {figures}")
    return unless(is_right, name)


def first_finding(name: str, report: Report, wanted: str | None, seconds: float) -> Faults:
    first: Report = next(iter(report["findings"]), {"id": None, "seconds": 0})
    is_right = first["id"] == wanted and abs(first["seconds"] / seconds - 1) <= 0.2
    return judge(name, is_right, f"{first['id']} with {first['seconds']:.2f} s, stopwatch {seconds:.2f} s")


def kernels(setup: Setup) -> Iterator[Faults]:
    programs = {
        "kernels-cpp": ("", [OPTIMIZED, "200", "4194304", "20000"]),
        "kernels-graph": ("", [OPTIMIZED, "200", "4194304", "20000", "graph"]),
        "kernels-cupy": ("settle", script("cupy_kernels.py")),
        "kernels-pytorch": ("cos_kernel", script("torch_kernels.py")),
    }
    for name, (part, command) in programs.items():
        own, report = record(setup, name, ["--gpu-trace"], command, {})
        timed = [kernel for kernel in report["gpu"]["kernels"] if part in kernel["name"]]
        launches, seconds = (sum(kernel[field] for kernel in timed) for field in ("launches", "gpu_s"))
        is_right = launches == own["launches"] and abs(seconds / own["events"] - 1) <= 0.05
        yield judge(name, is_right, f"{launches} launches in {seconds:.4f} s, own {own['launches']:.0f} in {own['events']} s")


def debug_build(setup: Setup) -> Iterator[Faults]:
    options = ["--under", "cuda-gdb"]
    for name, mode in [("debug-build", "wait"), ("debug-build-queued", "")]:
        arguments = ["500", "4194304", "2000", mode]
        lost = figures_of([DEBUG, *arguments])["loop"] - figures_of([OPTIMIZED, *arguments])["loop"]
        yield first_finding(name, record(setup, name, options, [DEBUG, *arguments], {"lost": lost})[1], "device-debug-build", lost)
    own, report = record(setup, "launch-count", ["--under", "cuda-gdb"], [OPTIMIZED, "10000", "256", "1"], {})
    first = report["findings"][0]
    yield judge("launch-count", first["events"] == own["launches"], f"{first['id']} with {first['events']} of {own['launches']:.0f}")


@contextlib.contextmanager
def neighbour(mode: str) -> Iterator[None]:
    with subprocess.Popen(["timeout", "-s", "KILL", str(LIMIT_SECONDS), "./neighbour-optimized", mode], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline()
        yield


def sharing(setup: Setup) -> Iterator[Faults]:
    """The stopwatch is that of the run which the report explains. Long kernels need a long run, since NVML's samples are few."""
    debugged = ["cuda-gdb", "-nx", "-batch", "-ex", "run", "--args"]
    cases: dict[str, tuple[list[str], list[str], list[str]]] = {
        "shared-short-kernels": (["--under", "cuda-gdb"], debugged, [OPTIMIZED, "1500", "65536", "100", "wait"]),
        "shared-short-kernels-alone": (["--gpu-trace"], [], [OPTIMIZED, "1500", "65536", "100", "wait"]),
        "shared-queued-kernels": (["--gpu-trace"], [], [OPTIMIZED, "25000", "4194304", "2000"]),
        "shared-long-kernels": (["--gpu-trace"], [], [OPTIMIZED, "600", "4194304", "100000"]),
    }
    unshared = {name: figures_of([*prefix, *command])["loop"] for name, (_, prefix, command) in cases.items()}
    with neighbour("busy"):
        for name, (options, _, command) in cases.items():
            own, report = record(setup, name, options, command, {"unshared": unshared[name]})
            yield first_finding(name, report, "gpu-sharing", own["loop"] - unshared[name])
    with neighbour("idle"):
        found = [each["id"] for each in record(setup, "idle-neighbour", ["--gpu-trace"], [OPTIMIZED, "60000", "256", "1", "wait"], {})[1]["findings"]]
        yield judge("idle-neighbour", "gpu-sharing" not in found, f"findings {found}")


def advised_options(report: Report) -> list[str]:
    return re.findall(r"`(--[^`]*)`", " ".join(remedy["action"] for remedy in report["findings"][0]["remedies"]))


def sanitizer(setup: Setup) -> Iterator[Faults]:
    cases = {
        "racecheck": ("racecheck", [OPTIMIZED, "60", "262144", "100", "wait"]),
        "memcheck-launches": ("memcheck", [OPTIMIZED, "10000", "256", "1", "wait"]),
        "memcheck-kernels": ("memcheck", [OPTIMIZED, "150", "16777216", "100"]),
    }
    for name, (tool, command) in cases.items():
        checked = figures_of(["compute-sanitizer", "--tool", tool, *command])["loop"]
        lost = checked - figures_of(command)["loop"]
        report = record(setup, name, ["--under", "compute-sanitizer", "--ex", f"--tool {tool}"], command, {"lost": lost})[1]
        yield first_finding(name, report, "sanitizer", lost)
        for options in advised_options(report):
            gain = checked / figures_of(["compute-sanitizer", "--tool", tool, *options.split(), *command])["loop"]
            yield judge(f"{name} {options}", gain >= (5 if tool == "racecheck" else 1.5), f"{gain:.1f} times as fast")


def sanitizer_filter(setup: Setup) -> Iterator[Faults]:
    """A filter that checks nothing is fast too, so the advised one must find a race in the kernel that it names."""

    def finds_race(options: str) -> bool:
        checked = run("race", ["compute-sanitizer", "--tool", "racecheck", *options.split(), RACE], LIMIT_SECONDS)
        return re.search(r"Race reported.*smear", checked.output) is not None

    yield judge("late-race", finds_race(""), "the race, without a filter")
    report = record(setup, "late-race", ["--under", "compute-sanitizer", "--ex", "--tool racecheck"], [RACE], {})[1]
    filters = [options for options in advised_options(report) if "kns=smear --launch-count" in options]
    yield judge("late-race filter", len(filters) == 1 and finds_race(filters[0]), f"the race, with {filters}")


def own_profiler(setup: Setup) -> Iterator[Faults]:
    for mode in ("profile-early", "profile-late"):
        own, report = record(setup, mode, ["--gpu-trace"], [*script("torch_kernels.py"), mode], {})
        notes = [note["summary"] for note in report["notes"] if note["id"] == "gpu-trace"]
        yield judge(mode, own.get("profiled") == own["launches"] and len(notes) == 1, f"it profiled {own.get('profiled')}; {notes}")


def benchmark(setup: Setup) -> Iterator[Faults]:
    """Both sides are sampled alike, so the difference is that of the trace."""
    sampled = [setup.dbgprof, "run", "-o", "benchmark.dbgprof"]
    options: list[list[str]] = [[], ["--gpu-trace"]]
    pairs = [[figures_of([*sampled, *option, OPTIMIZED, "60000", "256", "1"]) for option in options] for _ in range(5)]
    plain, traced = (statistics.median(1e6 * each["loop"] / each["launches"] for each in side) for side in zip(*pairs))
    yield judge("time", traced - plain <= 3, f"a launch takes {plain:.2f} us, and {traced:.2f} us traced")
    small, large = (figures_of([*sampled, "--gpu-trace", OPTIMIZED, steps, "256", "1"])["resident_kib"] for steps in ("200000", "2000000"))
    yield judge("memory", large <= 1.02 * small, f"{small:.0f} KiB after one million launches, {large:.0f} KiB after ten million")


def all_faults(part: Callable[[Setup], Iterator[Faults]], setup: Setup) -> Faults:
    return [fault for faults in part(setup) for fault in faults]


def checks(setup: Setup) -> Iterator[Check]:
    programs = [OPTIMIZED[2:], DEBUG[2:], RACE[2:], "neighbour-optimized"]
    for part in (kernels, debug_build, sharing, sanitizer, sanitizer_filter, own_profiler, benchmark):
        yield Check("gpu", part.__name__.replace("_", "-"), partial(all_faults, part, setup), programs, needs_gpu=True)
