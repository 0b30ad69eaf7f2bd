"""Works through a batch of small jobs, each with a thread and a child process, after a long start.

Usage: batch_jobs.py [JOBS]. The first run in a folder is slow, since it writes primes.cache there.
"""

import hashlib
import json
import os
import sys
import threading
import time
from pathlib import Path


def primes() -> list[int]:
    cache = Path("primes.cache")
    if not cache.exists():
        cache.write_text(json.dumps([n for n in range(2, 25000) if all(n % k for k in range(2, n))]))
    return list(json.loads(cache.read_text()))


def calibrate(numbers: list[int]) -> int:
    return sum(a * b % 7 for a in numbers for b in numbers)


def run_job(number: int) -> None:
    worker = threading.Thread(target=lambda: hashlib.sha256(bytes(number % 100)).digest())
    worker.start()
    worker.join()
    sum(range(10000))
    os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)


print(f"result {calibrate(primes())}")
began = time.monotonic()
for job in range(int(sys.argv[1]) if sys.argv[1:] else 1200):
    run_job(job)
print(f"loop {time.monotonic() - began:.3f}")
