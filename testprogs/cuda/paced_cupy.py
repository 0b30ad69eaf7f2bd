"""A launch loop in CuPy that prints the time after every 100 steps, until the file `stop` exists."""

import os
import time

import cupy

heat = cupy.zeros(256, dtype=cupy.float32)
while not os.path.exists("stop"):
    for _ in range(100):
        heat += 1
    print(f"at {time.monotonic():.6f}", flush=True)
