"""Checks `dbgprof run` and `dbgprof reach` with old and new versions of gdb, cuda-gdb, lldb, Python, glibc and MPI.

It installs them from conda-forge, and needs micromamba, cc and gdb, but no GPU. Each version has a folder for its files.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from .checks import TESTPROGS, Check, Faults, Setup, commands, from_conda, matched, run, show, unmatched

STEPS: str = str(TESTPROGS / "python/steps.py")
# This build of Python needs no newer glibc than the oldest one here.
PYTHON_FOR_OLD_GLIBC: str = "3.9.10"

FaultsByCase = dict[str, Faults]


def install_python(version: str) -> Path:
    """A version that ends in `t` is a free-threaded build."""
    package = f"python={version[:-1]}=*t" if version.endswith("t") else f"python={version}"
    return from_conda(f"python-{version}", package)


def build(source: str, *flags: str) -> None:
    """gdb 8.2 cannot read DWARF 5."""
    command = ["cc", "-gdwarf-4", "-pthread", f"-I{TESTPROGS / 'host'}", "-o", Path(source).stem, str(TESTPROGS / source), *flags]
    subprocess.run(command, check=True, timeout=120)


def build_host_programs(*flags: str) -> None:
    for source in ("host/debuggee.c", "causes/raise_loop.c", "host/squares.c", "reach/crashes.c", "reach/events.c"):
        build(source, *flags)


def output_of(case: str, command: list[str]) -> str:
    """The package of cuda-gdb 12.9 cannot find its Python module, and says so in the middle of each frame."""
    return re.sub("Python Exception .*\n", "", run(case, command).output)


@dataclass
class Dbgprof:
    path: str

    def report(self, form: str, *recordings: str) -> str:
        command = [self.path, "report", "--format", form, *recordings]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    def record(self, case: str, arguments: list[str], form: str) -> str:
        run(case, [self.path, "run", "-o", f"{case}.dbgprof", *arguments])
        return self.report(form, f"{case}.dbgprof")

    def findings(self, case: str, arguments: list[str]) -> list[Any]:
        """The wait for a CPU is left out, since it can come first on a busy machine."""
        report = json.loads(self.record(case, arguments, "json") or "{}")
        return [finding for finding in report.get("findings", []) if finding["id"] != "cpu-contention"]

    def diagnose(self, case: str, arguments: list[str], cause: str, *patterns: str) -> Faults:
        findings = self.findings(case, arguments)
        found = [finding["id"] for finding in findings]
        if found[:1] != [cause]:
            return [f"found {found} in place of {cause}"]
        return unmatched(json.dumps(findings[0]), *patterns)

    def reach(self, case: str, debugger: str, arguments: list[str], *patterns: str) -> Faults:
        output = output_of(case, [self.path, "reach", "--batch", "--under", debugger, *arguments])
        return unmatched(output, *patterns) + matched(output, "Undefined command", "Error in sourced", "syntax error")


def check_reach(dbgprof: Dbgprof, debugger: str) -> FaultsByCase:
    at = ["--at", "milestone", "--hit", "5000", *commands("print round"), "./debuggee", "6000", "10"]
    threads = ["--at", "milestone", "--hit", "5000", "./debuggee", "200000", "100", "3"]
    crash = ["./crashes", "together"]
    output = ["--after-output", "^step 7$", *commands("backtrace", "echo stopped\\n"), "./events", "lines", "9"]
    return {
        "at": dbgprof.reach("at", debugger, at, r"= 4999\n", "result 0x"),
        "threads": dbgprof.reach("threads", debugger, threads, r"milestone \(round=", r"(result 0x\S+\n)\1\1"),
        "crash": dbgprof.reach("crash", debugger, crash, r"fault \(.*crashes.c:20"),
        "output": dbgprof.reach("output", debugger, output, r"(?s)step 7\n.* in main .*stopped\n.*step 6\n.*step 1\n"),
    }


def check_settings(dbgprof: Dbgprof, debugger: str) -> Faults:
    """The hand-over must leave the settings of the user's init file as they are."""
    home = Path("home").resolve()
    home.mkdir(exist_ok=True)
    for name in (".gdbinit", ".cuda-gdbinit"):
        (home / name).write_text("set breakpoint pending on\nset language c++\nset logging file own.log\n")
    shown = commands("show breakpoint pending", "show language", "show logging file")
    reach = [dbgprof.path, "reach", "--batch", "--under", debugger, "--at", "milestone", *shown, "./debuggee", "10", "10"]
    output = output_of("settings", ["env", "-u", "XDG_CONFIG_HOME", f"HOME={home}", *reach])
    # gdb 8 can hide the hand-over's output only through its log.
    log = [] if "/gdb-8." in debugger else ['logfile is "own.log"']
    return unmatched(output, "pending breakpoints is on", 'language is "c[+][+]"', *log)


def check_debugger(dbgprof: Dbgprof, debugger: str) -> FaultsByCase:
    build_host_programs()
    under = ["--no-warm-up", "--under", debugger]
    condition = [*under, *commands("break milestone if round < 0"), "./debuggee", "5000", "1000"]
    watching = commands("set can-use-hw-watchpoints 0", "break run", "run", "watch rounds")
    watchpoint = [*under, *watching, "./debuggee", "1", "400"]
    stepping = commands("break fill", "run", "delete", "next", "continue", option="-ex")
    step = [debugger, "-batch", *stepping, "--args", "./squares", "1000"]
    return {
        "condition": dbgprof.diagnose("condition", condition, "breakpoint", "milestone at debuggee.c:16", "if round < 0"),
        "watchpoint": dbgprof.diagnose("watchpoint", watchpoint, "watchpoint", "watch -l"),
        "signals": dbgprof.diagnose("signals", [*under, "./raise_loop", "30000"], "signals", "SIGALRM"),
        "own-commands": matched(dbgprof.report("text", "signals.dbgprof"), "Slowest commands"),
        "next": dbgprof.diagnose("next", step, "stepping", "fill at squares.c:7"),
        "settings": check_settings(dbgprof, debugger),
        **check_reach(dbgprof, debugger),
    }


def check_gdb(dbgprof: Dbgprof, version: str) -> FaultsByCase:
    return check_debugger(dbgprof, str(from_conda(f"gdb-{version}", f"gdb={version}") / "bin/gdb"))


def check_cuda_gdb(dbgprof: Dbgprof, version: str) -> FaultsByCase:
    return check_debugger(dbgprof, str(from_conda(f"cuda-gdb-{version}", "--no-deps", f"cuda-gdb={version}") / "bin/cuda-gdb"))


def check_lldb(dbgprof: Dbgprof, version: str) -> FaultsByCase:
    lldb = str(from_conda(f"lldb-{version}", f"lldb={version}") / "bin/lldb")
    build("host/debuggee.c")
    session = commands("script sum(range(20000000))", "breakpoint set -n milestone -c 'round < 0'", "run", option="-o")
    findings = dbgprof.findings("condition", [lldb, "--batch", *session, "--", "./debuggee", "2000", "1000"])
    if not findings:
        return {"condition": ["no finding"]}
    remedies = "\n".join(remedy["action"] for finding in findings for remedy in finding["remedies"])
    return {
        "condition": unmatched(json.dumps(findings[0]), '"id": "breakpoint"', "milestone at debuggee.c:16"),
        "remedies": matched(remedies, "`(?!if`)[a-z]", "gdb") + unmatched(json.dumps(findings[0]), '"action"'),
        "one-cause": [f"also found {finding['id']}" for finding in findings[1:]],
        "own-threads": matched(dbgprof.report("folded", "condition.dbgprof"), "py::"),
    }


def check_interpreter(dbgprof: Dbgprof, python: str) -> FaultsByCase:
    frames = dbgprof.record("frames", [python, STEPS], "folded")
    output = ["--after-output", "^step 2$", *commands("echo stopped\\n"), python, STEPS]
    return {
        "frames": unmatched(frames, r"py::<module>.*py::main.*py::(Solver\.)?relax"),
        "lines": unmatched(dbgprof.report("json", "frames.dbgprof"), r"steps\.py:10\b", r"steps\.py:15\b"),
        "python-output": dbgprof.reach("python-output", "gdb", output, r"(?s)step 2\n.*stopped\n.*step 3\n.*step 5\n"),
    }


def check_python(dbgprof: Dbgprof, version: str) -> FaultsByCase:
    return check_interpreter(dbgprof, str(install_python(version) / "bin/python3"))


def check_glibc(dbgprof: Dbgprof, version: str) -> FaultsByCase:
    """The programs and a copy of Python name that glibc's loader and libraries. dbgprof and gdb use the machine's own."""
    root = from_conda(f"glibc-{version}", f"sysroot_linux-64={version}") / "x86_64-conda-linux-gnu/sysroot"
    libraries = root / "lib64"
    loader = libraries / "ld-linux-x86-64.so.2"
    linking = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", f"-L{libraries}", "-lrt"]
    build_host_programs(*linking, f"-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath={libraries}")
    home = install_python(PYTHON_FOR_OLD_GLIBC)
    patchelf = from_conda("patchelf", "patchelf") / "bin/patchelf"
    shutil.copy(home / "bin/python3", "python3")
    patch = ["--set-interpreter", str(loader), "--force-rpath", "--set-rpath", f"{libraries}:{home}/lib"]
    subprocess.run([patchelf, *patch, "python3"], check=True, timeout=60)
    Path("pyvenv.cfg").write_text(f"home = {home}/bin\n")
    in_use = output_of("in-use", ["./python3", "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"])
    condition = ["--no-warm-up", "--under", "gdb", *commands("break milestone if round < 0"), "./debuggee", "5000", "1000"]
    return {
        "in-use": unmatched(in_use, f"glibc {version}\n"),
        "condition": dbgprof.diagnose("condition", condition, "breakpoint", "milestone at debuggee.c:16"),
        **check_reach(dbgprof, "gdb"),
        **check_interpreter(dbgprof, "./python3"),
    }


def check_rank_files(dbgprof: Dbgprof, case: str, launch: list[str]) -> Faults:
    run(case, [*launch, dbgprof.path, "run", "-q", "-o", f"{case}-%r.dbgprof", "./ranks", "5", "1"])
    report = json.loads(dbgprof.report("json", f"{case}-0.dbgprof", f"{case}-1.dbgprof") or "{}")
    ranks = [recorded["rank"] for recorded in report.get("runs", [])]
    return [] if ranks == [0, 1] else [f"the recordings have the ranks {ranks}"]


def check_mpi(dbgprof: Dbgprof, prefix: Path, options: list[str]) -> FaultsByCase:
    for source in ("host/ranks.c", "reach/ring.c"):
        build(source, f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath={prefix}/lib", "-lmpi")
    launch = [str(prefix / "bin/mpirun"), *options, "-n", "2"]
    as_rank_0 = ["env", "RANK=0", "WORLD_SIZE=2", "LOCAL_RANK=0"]
    inherited = [*as_rank_0, *launch]
    at = ["--rank", "1", "--at", "exchange", "--hit", "20"]
    stop = r"exchange \(rank=1, turn=20\)"
    stacks = dbgprof.record("launcher", ["--rate", "200", *launch, "./ranks", "8", "1"], "folded")
    reach = [dbgprof.path, "reach", "--batch", "--under", "gdb", *at]
    inside = output_of("reach-inside", [*inherited, *reach, "./ring"])
    outside = output_of("reach-outside", [*as_rank_0, *reach, *launch, "./ring"])
    return {
        "launcher": unmatched(stacks, "main;rebalance"),
        "rank-files": check_rank_files(dbgprof, "rank-files", launch),
        "inherited-files": check_rank_files(dbgprof, "inherited-files", inherited),
        "reach-rank": dbgprof.reach("reach-rank", "gdb", [*at, *launch, "./ring"], stop, "total 30"),
        "reach-inherited": dbgprof.reach("reach-inherited", "gdb", [*at, *inherited, "./ring"], stop, "total 30"),
        "reach-inside": unmatched(inside, stop, "total 30"),
        "reach-outside": unmatched(outside, stop, "total 30"),
    }


def check_open_mpi(dbgprof: Dbgprof, version: str) -> FaultsByCase:
    prefix = from_conda(f"openmpi-{version}", f"openmpi={version}")
    local = ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
    return check_mpi(dbgprof, prefix, ["--allow-run-as-root", "--oversubscribe", *local])


def check_mpich(dbgprof: Dbgprof, version: str) -> FaultsByCase:
    return check_mpi(dbgprof, from_conda(f"mpich-{version}", f"mpich={version}"), [])


KINDS: dict[str, tuple[Callable[[Dbgprof, str], FaultsByCase], list[str]]] = {
    "gdb": (check_gdb, ["8.2", "9.2", "12.1", "16.3", "18.1"]),
    "cuda-gdb": (check_cuda_gdb, ["12.1", "12.9", "13.2"]),
    "lldb": (check_lldb, ["21"]),
    "python": (check_python, ["3.9", "3.12", "3.13t", "3.14", "3.14t", "3.15"]),
    "glibc": (check_glibc, ["2.17", "2.28", "2.39"]),
    "openmpi": (check_open_mpi, ["3.1.0", "5.0.11"]),
    "mpich": (check_mpich, ["3.2.1", "5.0.2"]),
}


def judge(setup: Setup, kind: str, version: str) -> Faults:
    folder = Path(f"{kind}-{version}")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.environ.pop("PYTHONUNBUFFERED", None)
    with contextlib.chdir(folder):
        faults = KINDS[kind][0](Dbgprof(setup.dbgprof), version)
    show(" ".join(faults))
    return [f"{case}: {fault}" for case in faults for fault in faults[case]]


def checks(setup: Setup) -> Iterator[Check]:
    for kind, (_, versions) in KINDS.items():
        for version in versions:
            yield Check(kind, version, partial(judge, setup, kind, version))
