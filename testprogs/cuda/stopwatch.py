"""The stopwatch that the Python test programs have round their main loop."""

import time
from collections.abc import Iterator


def timed_range(steps: int) -> Iterator[int]:
    """Counts like `range`, and prints the seconds of all steps but the first, in which libraries compile and load their code."""
    yield 0
    began = time.monotonic()
    yield from range(1, steps)
    print(f"loop {time.monotonic() - began:.3f}")
