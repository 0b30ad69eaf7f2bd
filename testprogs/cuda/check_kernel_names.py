"""Counts the right, wrong and missing kernel names in recordings of driver_launches.

Usage: check_kernel_names.py RECORDING...
"""

import gzip
import json
import re
import sys
from collections import Counter, defaultdict


def verdict(functions: list[dict]) -> str | None:
    """Returns None for a stack that is not in a launch from one of the sites."""
    site = next((match[1] for function in functions if (match := re.fullmatch(r"site<(\d)>", function["name"]))), None)
    launch = next((function for function in functions if function["name"].startswith("cuLaunchKernel")), None)
    if site is None or launch is None:
        return None
    return {None: "unnamed", f"krn_{site}": "right"}.get(launch.get("kernel"), "wrong")


def count(path: str) -> dict[str, Counter]:
    """Returns the verdicts by run, for stacks of threads that were running and for those of threads that were not."""
    names, stacks, samples, run = {}, [], [], ""
    with gzip.open(path, "rt") as lines:
        for line in lines:
            match json.loads(line):
                case {"run": {"under": under, "sampler": sampler}}:
                    run = f"{'debugged' if under else 'alone'}, {sampler}"
                case {"names": [frame, {"functions": functions}]}:
                    names[frame] = functions
                case {"stack": {"frames": frames}}:
                    stacks.append(frames)
                case {"catch": {"stack": int(stack)}}:
                    samples.append((f"{run}, running", stack))
                case {"tick": {"samples": peeks}}:
                    samples += [(f"{run}, not running", peek[2]) for peek in peeks if peek[2] is not None]
    verdicts = [verdict([function for frame in frames for function in names.get(frame, [])]) for frames in stacks]
    counts = defaultdict(Counter)
    for kind, stack in samples:
        if verdicts[stack]:
            counts[kind][verdicts[stack]] += 1
    return counts


total = Counter()
for recording in sys.argv[1:]:
    for kind, counts in count(recording).items():
        print(f"{recording} ({kind}): {counts['right']} right, {counts['wrong']} wrong, {counts['unnamed']} unnamed")
        total += counts
sys.exit(total["wrong"] > 0 or total["right"] == 0)
