"""Times each case of testprogs/cases/remedies.toml with and without its remedies. dbgprof itself does not run.

The group `host` needs llvmlite and jemalloc, `runtimes` needs Go and a JDK, and `gpu` needs PyTorch and CuPy.
"""

import os
import re
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .cases import Case, cases_of
from .checks import CUDA_GDB, GDB, Check, Faults, Setup, show, unless

LIMIT_SECONDS: int = 45
# In wall time or in CPU time.
SMALLEST_GAIN: float = 1.05

# Settings go before the program's symbols are read. The script continues after each stop, and fails if the program does.
DEBUG: str = r"""
debug() {
  local options=(-iex 'set breakpoint pending on')
  while [ "$1" != -- ]; do
    case $1 in "set "*) options+=(-iex "$1") ;; *) options+=(-ex "$1") ;; esac
    shift
  done
  shift
  "$GDB" -nx -batch "${options[@]}" -x to_the_end.gdb --args "$@"
}
"""
TO_THE_END: str = "if $_thread\nelse\nrun\nend\nwhile $_isvoid($_exitcode)\ncontinue\nend\nquit $_exitcode\n"


def measure(command: str, variables: dict[str, str]) -> tuple[float, float]:
    """The seconds that the program gives for its loop, or else those of the whole command; and its CPU seconds."""
    with tempfile.TemporaryFile("w+", errors="replace") as output, tempfile.TemporaryDirectory() as cache:
        arguments = ["timeout", "-s", "KILL", str(LIMIT_SECONDS), "bash", "-c", DEBUG + command]
        environment = dict(os.environ, DEBUGINFOD_CACHE_PATH=cache, **variables)
        began = time.monotonic()
        child = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - began
        output.seek(0)
        text = output.read()
    if child.returncode and seconds < LIMIT_SECONDS:
        raise OSError(f"{command} failed after {seconds:.1f} s:\n{text[-400:]}")
    loop = re.search(r"loop (\d+\.\d+)", text)
    return float(loop[1]) if loop else seconds, usage.ru_utime + usage.ru_stime


def judge(case: Case, repeat: int) -> Faults:
    """The commands take turns, so that a change in the machine's load meets them all."""
    Path("to_the_end.gdb").write_text(TO_THE_END)
    commands = [case.run, *case.remedies, *case.unproven]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        variables = {"GDB": CUDA_GDB if case.needs_gpu else GDB, "DEBUGINFOD_URLS": "", "DEBUGINFOD_TIMEOUT": "1"}
        variables["SILENT_SERVER"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        rounds = [[measure(command, variables) for command in commands] for _ in range(repeat)]
    medians = {command: [statistics.median(times) for times in zip(*runs)] for command, runs in zip(commands, zip(*rounds))}
    for command, (seconds, cpu) in medians.items():
        show(f"{seconds:.3g} s, CPU {cpu:.2f} s: {command}")
    faults: Faults = []
    for remedy in case.remedies:
        gains = any(before >= SMALLEST_GAIN * after for before, after in zip(medians[case.run], medians[remedy]))
        faults += unless(gains, f"no gain from {remedy}")
    return faults


def checks(setup: Setup) -> Iterator[Check]:
    for case in cases_of("remedies"):
        yield Check(case.group, case.name, partial(judge, case, setup.repeat or 3), [f"remedies-{case.group}"], case.needs_gpu)
