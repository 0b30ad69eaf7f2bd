"""The stopwatch that the Python test programs have round their main loop."""

import time
from collections.abc import Iterator


def timed_range(steps: int) -> Iterator[int]:
    """Counts like `range`, and prints the seconds from the first step to the end of the last."""
    began = time.monotonic()
    yield from range(steps)
    print(f"loop {time.monotonic() - began:.3f}")
