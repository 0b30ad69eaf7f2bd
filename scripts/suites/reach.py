"""Checks `dbgprof reach` on a real GPU, and times it beside the program alone and under the debugger from the start.

The checks on a GPU need nvcc, cuda-gdb, CuPy, Triton and PyTorch, and `terminal` needs a cuda-gdb 13.2 in $NEW_CUDA_GDB.
"""

import os
import pty
import re
import select
import shutil
import statistics
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .checks import CUDA_GDB, GDB, LIMIT_SECONDS, Check, Faults, Setup, commands, run, script, show, unless, unmatched

# Of the time alone and the attaches.
LARGEST_RATIO: float = 1.1
LONGEST_FALSE_CONDITION_NS: float = 50
SMALLEST_GAIN_OVER_TRAPS: float = 2000

# The arguments of `dbgprof reach`, and patterns that its output must have.
Stops = dict[str, tuple[list[str], list[str]]]


def again(*given: str) -> list[str]:
    return commands(*given, "fast-continue", "print turn")


CUPY: list[str] = script("cupy_kernel.py")
TRITON: list[str] = [*script("triton_loop.py"), "30000"]
WRAPPED: str = "./wrapped_launches-optimized"
AT_LAUNCH: list[str] = ["--at", "relax", "--if", "turn == 100000"]

LAUNCHES: Stops = {
    "exact-launch": (
        ["--at", "relax", "--hit", "200000", *commands("print cells[0]", "thread 1", "backtrace"), "./kernels", "210000"],
        [r"relax<<<.*turn=200000", r"= 200596", r" in main ", "first 210630"],
    ),
    "optimized-template": (["--at", "flux", "--hit", "150", "./kernels-optimized", "210000"], ["grid 150150,", "first 210630"]),
    "queued-launches": (["--at", "flux<3>", "--hit", "30", "./kernels", "35", "slow"], [r"flux<3><<<.*turn=30,", "first 140"]),
    "first-launch": (["--at", "relax", "./kernels", "5"], [r"relax<<<.*turn=1\)", "first 5"]),
    "two-threads": (["--at", "relax", "--hit", "100000", "./kernels", "100000", "threads"], ["relax<<<", "first 200600"]),
    "host-function": (["--at", "cudaMemcpy", *commands("backtrace"), "./kernels", "1000"], [r" in main ", "first 1003"]),
    "stray-write": (["./kernels", "1000", "stray"], [r"triggered at .*kernels.cu:19", "Illegal Address"]),
    "fault-after-hand-over": (["--at", "relax", "--hit", "10", "./kernels", "1000", "stray"], ["relax<<<", "was killed, because the driver"]),
    "fault-in-other-rank": (["--rank", "1", "sh", "-c", "PMIX_RANK=0 ./kernels 1000 stray; echo status $?"], ["status 1\n"]),
    "cupy": (["--at", "smooth", "--hit", "20000", *CUPY], [r"smooth<<<.*turn=20000", "first 15000"]),
    "pytorch-assert": ([*commands("backtrace"), *script("torch_assert.py")], ["CUDA_EXCEPTION_12|Warp Assert", "IndexKernel|index_"]),
}
NAMES: Stops = {
    "cupy": LAUNCHES["cupy"],
    "triton": (["--at", "relax", "--hit", "20000", *TRITON], ["grid 20001,", r"relax<<<.*triton_loop.py", "result 2.0"]),
    "lambda": (["--at", "forall_kernel", "--hit", "3002", WRAPPED, "2000"], ["grid 3002,", "forall_kernel<.*#2.*<<<", "first 14000"]),
    "short-name": (["--at", "forall_kernel<step::lambda#2>", WRAPPED, "2000"], ["grid 2,", "forall_kernel<.*#2.*<<<"]),
    "graph": (
        ["--at", "limit", "--hit", "1500", *commands("print cells[0]"), "./wrapped_launches", "2000", "graph"],
        ["limit<3><<<", "= 10500", "first 14000"],
    ),
}
CONDITIONS: Stops = {
    "argument-and-fast-continue": (
        [*AT_LAUNCH, *again("break relax if turn % 70000 == 0"), *again(), *commands("fast-continue"), "./kernels", "220000"],
        [r"relax<<<.*turn=100000", r"\$1 = 140000", r"\$2 = 210000", "first 220660", "exited normally"],
    ),
    "part-on-the-gpu": (
        ["--at", "relax", "--if", "turn % 50000 == 0 && cells[0] > 100000 && threadIdx.x == 5", *commands("print turn"), "./kernels", "160000"],
        [r"thread \(5,0,0\)", r"\$1 = 100000", "first 160480"],
    ),
    "line-in-kernel": (["--at", "kernels.cu:14", "--if", "turn == 90000", "./kernels", "100000"], [r"flux<3><<<.*turn=90000.*kernels.cu:14", "first 100300"]),
    "host-line-between-kernels": (
        [*AT_LAUNCH, *again("break kernels.cu:29 if turn == 150000"), *again("delete", "break flux if turn == 180000"), "./kernels", "200000"],
        [r"\$1 = 150000", r"\$2 = 180000", "first 200600"],
    ),
    "without-g": ([*AT_LAUNCH, "./kernels-without-g", "110000"], ["grid 100099,", "first 110330"]),
    "optimized": ([*AT_LAUNCH, "./kernels-optimized", "110000"], ["grid 100099,", "first 110330"]),
    "optimized-thread": (["--at", "relax", "--if", "threadIdx.x == 5", "./kernels-optimized", "10"], [r"thread \(5,0,0\)", "first 10"]),
    "optimized-with-gpu-part": (["--at", "relax", "--if", "turn == 9 && threadIdx.x == 5", "./kernels-optimized", "10"], ["does not know `turn`"]),
    "fault-in-fast-run": (["--at", "relax", *commands("fast-continue"), "./kernels", "100000", "stray"], ["Illegal Address in kernel stray"]),
}


def reach(setup: Setup, debugger: str) -> list[str]:
    return [setup.dbgprof, "reach", "--batch", "--under", debugger]


def with_copied_driver() -> list[str]:
    """Apptainer maps the driver under a name that has no version."""
    if not Path("driver/libcuda.so.1").exists():
        maps = run("maps", ["python3", "-c", "import ctypes; ctypes.CDLL('libcuda.so.1'); print(open('/proc/self/maps').read())"]).output
        Path("driver").mkdir(exist_ok=True)
        shutil.copy(re.findall(r"/\S*libcuda\.so\S*", maps)[0], "driver/libcuda.so.1")
    return ["env", f"LD_LIBRARY_PATH={Path('driver').resolve()}:{os.environ.get('LD_LIBRARY_PATH', '')}"]


def judge_stop(setup: Setup, group: str, name: str, arguments: list[str], patterns: list[str]) -> Faults:
    prefix = with_copied_driver() if group == "names" else []
    return unmatched(run(f"{group}-{name}", [*prefix, *reach(setup, CUDA_GDB), *arguments]).output, *patterns)


def judge_recorded_name(setup: Setup, kernel: str, program: list[str]) -> Faults:
    run(kernel, [*with_copied_driver(), setup.dbgprof, "run", "-q", "--rate", "1000", "-o", f"{kernel}.dbgprof", *program])
    return unmatched(run(f"{kernel}-records", ["zcat", f"{kernel}.dbgprof"]).output, '/driver/libcuda.so.1"', f'"kernel":"{kernel}"')


def judge_terminal(setup: Setup) -> Faults:
    """From version 13.1, cuda-gdb attaches in another way unless it runs in batch mode."""
    if "NEW_CUDA_GDB" not in os.environ:
        return ["NEW_CUDA_GDB names no cuda-gdb 13.2"]
    command = [setup.dbgprof, "reach", "--under", os.environ["NEW_CUDA_GDB"], "--at", "relax", "--hit", "5000", "./kernels", "6000"]
    child, terminal = pty.fork()
    if not child:
        os.execvp("timeout", ["timeout", "--foreground", "-s", "KILL", str(LIMIT_SECONDS), *command])
    screen, began = b"", time.monotonic()
    for awaited, typed in [(rb"relax.*<<<.*gdb\) ", b"print turn\n"), (rb"= 5000.*gdb\) ", b"detach\n"), (rb"first 6018", b"quit\n")]:
        while not re.search(awaited, screen, re.DOTALL) and time.monotonic() - began < LIMIT_SECONDS:
            screen += os.read(terminal, 4096) if select.select([terminal], [], [], 1)[0] else b""
        os.write(terminal, typed)
    return unless(os.waitpid(child, 0)[1] == 0 and b"first 6018" in screen, screen.decode(errors="replace"))


def median_seconds(rivals: list[list[str]], setup: Setup) -> list[float]:
    """The commands take turns, so that a change in the machine's load meets them all."""
    laps = [[run("lap", command).seconds for command in rivals] for _ in range(setup.repeat or 3)]
    return [statistics.median(times) for times in zip(*laps)]


def time_reach(setup: Setup, debugger: str, name: str, hit: int, program: list[str], from_start: list[str]) -> Faults:
    """`program` takes the number of calls as its last argument. The attach is timed on a run that reaches call 10."""

    def alone_and_reached(hit: int) -> list[list[str]]:
        return [[*program, str(hit)], [*reach(setup, debugger), "--at", name, "--hit", str(hit), *commands("kill"), *program, str(hit)]]

    alone, reached, ten_alone, ten = median_seconds(alone_and_reached(hit) + alone_and_reached(10), setup)
    attach = ten - ten_alone
    started = run("from-start", [debugger, "-batch", *commands(*from_start, option="-ex"), "--args", *program, str(hit)]).seconds
    show(f"{name}, {hit:,}: alone {alone:.2f} s, attach {attach:.2f} s, reach {reached:.2f} s, {reached / (alone + attach):.2f} times their sum")
    show("the debugger from the start: " + (f"{started:.1f} s" if started < LIMIT_SECONDS else f"not there after {LIMIT_SECONDS} s"))
    return unless(reached <= LARGEST_RATIO * (alone + attach), "it is too slow")


def time_waiting(setup: Setup) -> Faults:
    """Times programs that never meet their trigger. There is no goal for this, but each must run to its end."""
    faults: Faults = []
    for name, turns in {"threads": 30_000, "signals": 1_000_000, "forks": 5_000, "programs": 1_000, "lines": 1_000_000}.items():
        program = ["./events", name, str(turns)]
        watching = [*reach(setup, GDB), *(["--after-output", "^never [0-9]+$"] if name == "lines" else []), "--", *program]
        alone, watched = median_seconds([program, watching], setup)
        show(f"{turns:,} {name}: alone {alone:.2f} s, reach {watched:.2f} s, {(watched - alone) / turns * 1e6:.2f} µs more each")
        faults += unmatched(Path("lap.output").read_text(), "the debugger was not started")
    return faults


def time_conditions(setup: Setup, program: str) -> Faults:
    """The program times its own loop. The cost of a false condition is what it adds to one call."""

    def nanoseconds(command: list[str]) -> float:
        return statistics.median(float(re.findall(r"nanoseconds ([\d.]+)", run("lap", command).output)[0]) for _ in range(setup.repeat or 3))

    alone = nanoseconds([program, "20000000"])
    faults: Faults = []
    for condition in ("step == -1", "energy < 0", "ratio > 2", "cell->next->depth == 7"):
        own = nanoseconds([*reach(setup, GDB), "--at", "visit", "--if", condition, program, "20000000"]) - alone
        traps = nanoseconds([GDB, "-batch", "-ex", f"break visit if {condition}", "-ex", "run", "--args", program, "5000"]) - alone
        show(f"{condition}: reach {own:.1f} ns, gdb {traps / 1000:.0f} µs, {traps / own:,.0f} times as much")
        faults += unless(own <= LONGEST_FALSE_CONDITION_NS and traps >= SMALLEST_GAIN_OVER_TRAPS * own, f"{condition} is too slow")
    return faults


def checks(setup: Setup) -> Iterator[Check]:
    for group, stops in {"launches": LAUNCHES, "names": NAMES, "conditions": CONDITIONS}.items():
        for name, (arguments, patterns) in stops.items():
            programs = re.findall(r"(?:^| )\./([\w-]+)", " ".join(arguments))
            yield Check(group, name, partial(judge_stop, setup, group, name, arguments, patterns), [*programs, "kernels.cu"], needs_gpu=True)
    yield Check("names", "recorded-cupy", partial(judge_recorded_name, setup, "smooth", CUPY), needs_gpu=True)
    yield Check("names", "recorded-triton", partial(judge_recorded_name, setup, "relax", TRITON), needs_gpu=True)
    yield Check("terminal", "new-cuda-gdb", partial(judge_terminal, setup), ["kernels"], needs_gpu=True)
    # The debugger's best case is that no breakpoint is hit before the end.
    yield Check("speed", "kernel", partial(time_reach, setup, CUDA_GDB, "relax", 300_000, ["./kernels"], ["run"]), ["kernels"], needs_gpu=True)
    skipping = ["break ns::step", "ignore 1 9999999", "run"]
    yield Check("speed", "function", partial(time_reach, setup, GDB, "ns::step", 10_000_000, ["./walk", "plain"], skipping), ["walk"])
    yield Check("speed", "waiting", partial(time_waiting, setup), ["events"])
    yield Check("speed", "condition", partial(time_conditions, setup, "./passes"), ["passes"])
    yield Check("speed", "unoptimized-condition", partial(time_conditions, setup, "./passes-unoptimized"), ["passes-unoptimized"])
