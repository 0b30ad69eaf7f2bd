"""Runs real programs under dbgprof, and compares its answer with each one's own stopwatch.

Each program has an empty home directory, so that its caches are cold, and perf_event is denied.
"""

import re
import tempfile
from collections.abc import Iterator
from functools import partial

from .checks import CUDA_GDB, TESTPROGS, Check, Faults, Setup, commands, run, script, show, unless

LARGEST_ERROR: float = 0.1
LARGEST_REST: float = 0.1

# The arguments of `dbgprof run`.
PROGRAMS: dict[str, dict[str, list[str]]] = {
    "gpu": {
        "thrust": ["./thrust_solver-optimized"],
        "pytorch": script("train.py"),
        "cupy": script("cupy_loop.py"),
        "triton": script("triton_loop.py"),
        "jax": script("jax_loop.py"),
    },
    "host": {
        "simulation": [*commands("break checkpoint if step < 0"), "./cached_simulation"],
        "batch": ["python3", str(TESTPROGS / "python/batch_jobs.py")],
    },
}


def judge(setup: Setup, name: str, arguments: list[str]) -> Faults:
    with tempfile.TemporaryDirectory() as home:
        sampling = [setup.dbgprof, "run", "-o", f"{name}.dbgprof", "--under", CUDA_GDB]
        output = run(name, ["env", f"HOME={home}", "./without_perf_event", *sampling, *arguments], limit=240).output
    loops = [float(seconds) for seconds in re.findall(r"loop (\d+\.\d+)$", output, re.MULTILINE)]
    slowdown = setup.report(f"{name}.dbgprof")["slowdown"]
    if len(loops) < 2 or not slowdown or not slowdown["steady"]:
        return [f"there is no ratio for the loop; see {name}.output"]
    truth = loops[-1] / loops[-2]
    answer = slowdown["steady"]["ratio"]
    rest = slowdown["unexplained_s"] / slowdown["added_s"]
    show(f"loop {truth:.2f}× by its stopwatch and {answer:.2f}× by dbgprof; whole run {slowdown['ratio']:.2f}×; {rest:+.0%} without a cause")
    return unless(abs(answer / truth - 1) <= LARGEST_ERROR, "the ratio is off") + unless(abs(rest) <= LARGEST_REST, "too much has no cause")


def checks(setup: Setup) -> Iterator[Check]:
    for group, programs in PROGRAMS.items():
        for name, arguments in programs.items():
            built = [word[2:] for word in arguments if word.startswith("./")]
            yield Check(group, name, partial(judge, setup, name, arguments), ["without_perf_event", *built], group == "gpu")
