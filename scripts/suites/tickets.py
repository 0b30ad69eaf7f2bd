"""Compares the cost of one event in a program with that in its ticket's reproducer. It needs nvcc and cuda-gdb."""

import re
import shlex
import shutil
from collections.abc import Iterator
from functools import partial

from .checks import CUDA_GDB, Check, Faults, Setup, run, show, unless

LARGEST_RATIO: float = 1.5
MICROSECONDS: dict[str, float] = {"ns": 1e-3, "µs": 1, "ms": 1e3, "s": 1e6}
TWENTY_STEPS: str = " ".join(["--ex next"] * 20)
CALLS: dict[str, int] = {"memset": 20_000, "memset-async": 20_000, "attributes": 400_000, "occupancy": 2_000_000, "device": 2_000_000, "stream": 400_000}

# The program's number of events, and the arguments of `dbgprof run`.
CASES: dict[str, tuple[int, str]] = {
    "launch-loop": (40_000, "./launch_loop 10000"),
    "launch-blocking": (8000, "--ex 'set cuda launch_blocking on' ./heat 4000"),
    "break-on-launch": (16, "--ex 'set cuda break_on_launch application' ./launch_loop 4"),
    "device-copies": (20_000, "./device_copies 20000"),
    **{call: (count, f"./backend_calls {call} {count}") for call, count in CALLS.items()},
    "failing-free": (30, "./failing_free 30"),
    "failing-peer-access": (15, "./failing_peer_access 15"),
    "kernel-condition": (4, "--ex 'tbreak relax' --ex run --ex 'break heat.cu:25 if step < 0' ./heat 4 32"),
    "kernel-ignore-count": (30, "--ex 'break relax' --ex 'ignore 1 1000' ./heat 30 1"),
    "kernel-ignore-count-32-warps": (10, "--ex 'break relax' --ex 'ignore 1 1000' ./heat 10 32"),
    "next-in-kernel": (20, f"--ex 'tbreak relax' --ex run {TWENTY_STEPS} ./heat 1 1"),
    "next-over-calls": (20, f"--ex 'tbreak heat.cu:50' --ex run {TWENTY_STEPS} ./heat 10 1"),
    "next-over-loop": (1, "--ex 'tbreak count_to' --ex run --ex next ./host_events count 1000"),
    "host-breakpoint": (30, "--ex 'break milestone if events < 0' ./host_events milestone 30"),
    "exceptions": (30, "--ex 'catch throw' --ex 'ignore 1 1000' ./host_events throw 30"),
    "signals": (40, "./host_events raise 40"),
    "libraries": (50, "./host_events dlopen 25"),
    "threads": (15_000, "./host_events thread 15000"),
    "forks": (80, "./host_events fork 80"),
}


def compare(setup: Setup, name: str, events: int, arguments: str) -> Faults:
    shutil.rmtree(f"{name}.ticket", ignore_errors=True)
    recorded = run(name, [setup.dbgprof, "run", "-o", f"{name}.dbgprof", "--under", CUDA_GDB, *shlex.split(arguments)])
    ticket = run(f"{name}-ticket", [setup.dbgprof, "ticket", f"{name}.dbgprof", "-o", f"{name}.ticket", "--confirm"], limit=120)
    verdict = re.search(r"^Confirmed: .*", ticket.output, re.MULTILINE)
    if not verdict:
        return [f"the reproducer is not confirmed: {ticket.output[-300:]}"]
    costs = [float(number) * MICROSECONDS[unit] for number, unit in re.findall(r"([\d.]+) (ns|µs|ms|s)\b", verdict[0])][-2:]
    # Where dbgprof cannot count the program's events, the stopwatches in the two programs are compared. A program that
    # prints no stopwatch has the seconds of its finding in its place.
    if not verdict[0].endswith("in the program."):
        reproduced = run(f"{name}-reproducer", ["sh", f"{name}.ticket/reproducer/run.sh"]).output
        costs = [float(each) for each in re.findall(r"^events: .* ([\d.]+) \S+ \S+$", reproduced, re.MULTILINE)[-1:]]
        loops = re.findall(r"^loop ([\d.]+)", recorded.output, re.MULTILINE)
        seconds = float(loops[-1]) if loops else setup.report(f"{name}.dbgprof")["findings"][0]["seconds"]
        costs.append(1e6 * seconds / events)
    if len(costs) < 2:
        return ["the cost of one event is not known for both programs"]
    show(f"One event takes {costs[0]:.1f} µs in the reproducer, and {costs[1]:.1f} µs in the program.")
    return unless(max(costs) <= LARGEST_RATIO * min(costs), "the costs differ too much")


def checks(setup: Setup) -> Iterator[Check]:
    for name, (events, arguments) in CASES.items():
        yield Check("gpu", name, partial(compare, setup, name, events, arguments), re.findall(r"\./(\w+)", arguments), needs_gpu=True)
