"""Counts the right, wrong and missing kernel names in recordings of a program that launches each kernel from its own call site."""

import gzip
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from .checks import CUDA_GDB, Check, Faults, Setup, run, show, unless

Function = dict[str, Any]


def verdict(functions: list[Function]) -> str | None:
    """Returns None for a stack that is not in a launch from one of the sites."""
    site = next((match[1] for function in functions if (match := re.fullmatch(r"site<(\d)>", function["name"]))), None)
    launch = next((function for function in functions if function["name"].startswith("cuLaunchKernel")), None)
    if site is None or launch is None:
        return None
    return {None: "unnamed", f"krn_{site}": "right"}.get(launch.get("kernel"), "wrong")


def count(path: str) -> dict[str, Counter[str]]:
    """Returns the verdicts by run, for stacks of threads that were running and for those of threads that were not."""
    names: dict[int, list[Function]] = {}
    stacks: list[list[int]] = []
    samples: list[tuple[str, int]] = []
    kind_of_run = ""
    with gzip.open(path, "rt") as lines:
        for line in lines:
            match json.loads(line):
                case {"run": {"under": under, "sampler": sampler}}:
                    kind_of_run = f"{'debugged' if under else 'alone'}, {sampler}"
                case {"names": [frame, {"functions": functions}]}:
                    names[frame] = functions
                case {"stack": {"frames": frames}}:
                    stacks.append(frames)
                case {"catch": {"stack": int(stack)}}:
                    samples.append((f"{kind_of_run}, running", stack))
                case {"tick": {"samples": peeks}}:
                    samples += [(f"{kind_of_run}, not running", peek[2]) for peek in peeks if peek[2] is not None]
    verdicts = [verdict([function for frame in frames for function in names.get(frame, [])]) for frames in stacks]
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for kind, stack in samples:
        if found := verdicts[stack]:
            counts[kind][found] += 1
    return counts


def judge(setup: Setup, name: str, options: list[str]) -> Faults:
    run(name, [setup.dbgprof, "run", "--rate", "1000", "-o", f"{name}.dbgprof", *options, "./driver_launches", "5"])
    total: Counter[str] = Counter()
    for kind, counts in count(f"{name}.dbgprof").items():
        show(f"{kind}: {counts['right']} right, {counts['wrong']} wrong, {counts['unnamed']} unnamed")
        total += counts
    return unless(total["right"] > 0, "no name is right") + unless(not total["wrong"], "a name is wrong")


def checks(setup: Setup) -> Iterator[Check]:
    for sampler in ("ptrace", "perf"):
        for name, debugger in {"cuda-gdb": CUDA_GDB, "sanitizer": "compute-sanitizer"}.items():
            options = ["--sampler", sampler, "--under", debugger]
            yield Check(sampler, name, partial(judge, setup, f"{sampler}-{name}", options), ["driver_launches"], needs_gpu=True)
