"""Makes seeds of a few kilobytes from real recordings: a handful of ticks, with the stacks and frames that they need.

Usage: shrink_recordings.py DIRECTORY RECORDING...
"""
import gzip
import json
import sys
from pathlib import Path

STACKS, FRAMES, TICKS = 4, 10, 5

for path in map(Path, sys.argv[2:]):
    records = [next(iter(json.loads(line).items())) for line in gzip.open(path)][1:]
    names = [value[1] for key, value in records if key == "names"]
    ticks = [value for key, value in records if key == "tick"]
    chosen = ticks[len(ticks) // 2 :: max(1, len(ticks) // (2 * TICKS))]
    seed = [(key, value) for key, value in records if key in ("module", "identity")][:6]
    for frame in range(FRAMES):
        seed += [("frame", {"module": frame % 2, "address": frame, "start": 0}), ("names", [frame, names[frame * 7 % len(names)]])]
    seed += [("stack", {"frames": list(range(stack, FRAMES)), "end": "complete"}) for stack in range(STACKS)]
    threads = 0
    for key, value in records:
        threads = 0 if key == "run" else max(threads, value[0] + 1) if key == "thread" else threads
        if key == "tick" and any(value is tick for tick in chosen):
            for sample in value.get("samples", []):
                sample[0], sample[2] = sample[0] % min(threads, 3), sample[2] and sample[2] % STACKS
            seed += [(key, value), ("catch", {"at": value["at"], "thread": 0, "stack": value["at"] % STACKS, "held": 9})]
        elif key == "answer":
            seed.append((key, [value[0], value[1][:160]]))
        elif key in ("run", "process", "end", "gpu", "debugger-version") or (key == "thread" and value[0] < 3):
            seed.append((key, value))
    lines = (json.dumps({key: value}, separators=(",", ":")) + "\n" for key, value in seed)
    (Path(sys.argv[1]) / path.stem).write_text("".join(lines))
