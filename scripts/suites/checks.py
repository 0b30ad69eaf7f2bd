"""What a check is, and the helpers that all suites use. A check runs in the folder into which its programs were built."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT: Path = Path(__file__).resolve().parent.parent.parent
TESTPROGS: Path = ROOT / "testprogs"
FIXTURES: Path = ROOT / "tests/fixtures"
CACHE: Path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "dbgprof"
GDB: str = os.environ.get("GDB", "gdb")
CUDA_GDB: str = os.environ.get("DBGPROF_CUDA_GDB") or shutil.which("cuda-gdb") or str(CACHE / "cuda-gdb/bin/cuda-gdb")
LIMIT_SECONDS: int = 60

# What is wrong. It is empty if the check has met its goal.
Faults = list[str]
Report = dict[str, Any]


@dataclass(frozen=True)
class Setup:
    dbgprof: str
    repeat: int | None
    judges_fixtures: bool
    renews_fixtures: bool

    def report(self, *recordings: str | Path) -> Report:
        report: Report = json.loads(subprocess.check_output([self.dbgprof, "report", "--format", "json", *recordings]))
        return report


@dataclass(frozen=True)
class Check:
    group: str
    name: str
    judge: Callable[[], Faults]
    # Targets of testprogs/Makefile.
    programs: Sequence[str] = ()
    needs_gpu: bool = False

    def full_name(self) -> str:
        return f"{self.group}/{self.name}"

    def names(self) -> set[str]:
        return {self.group, self.name, self.full_name()}


@dataclass(frozen=True)
class Finished:
    exit_code: int
    seconds: float
    output: str


def run(name: str, command: Sequence[str], limit: int = LIMIT_SECONDS) -> Finished:
    """NAME.command and NAME.output keep both. The output goes to a file, because a helper process that hangs keeps a pipe open."""
    Path(f"{name}.command").write_text(shlex.join(command) + "\n")
    with open(f"{name}.output", "w") as output:
        began = time.monotonic()
        limited = ["timeout", "-s", "KILL", str(limit), *command]
        exit_code = subprocess.run(limited, stdin=subprocess.DEVNULL, stdout=output, stderr=output, check=False).returncode
    return Finished(exit_code, time.monotonic() - began, Path(f"{name}.output").read_text(errors="replace"))


def show(figures: str) -> None:
    print(f"    {figures}", flush=True)


def unless(is_right: bool, fault: str) -> Faults:
    return [] if is_right else [fault]


def unmatched(text: str, *patterns: str) -> Faults:
    return [f"no match for {pattern!r}" for pattern in patterns if not re.search(pattern, text)]


def matched(text: str, *patterns: str) -> Faults:
    return [f"a match for {pattern!r}" for pattern in patterns if re.search(pattern, text)]


def commands(*given: str, option: str = "--ex") -> list[str]:
    return [word for command in given for word in (option, command)]


def script(name: str) -> list[str]:
    """The command that runs a Python program of testprogs/cuda."""
    return ["python3", str(TESTPROGS / "cuda" / name)]


def from_conda(name: str, *packages: str) -> Path:
    """Installs packages from conda-forge into a folder of their own, unless it is there."""
    prefix = CACHE / "versions" / name
    if not list(prefix.glob("conda-meta/*.json")):
        create = ["micromamba", "create", "--quiet", "--yes", "--override-channels", "-c", "conda-forge", "-p", str(prefix)]
        subprocess.run([*create, *packages], stdout=subprocess.DEVNULL, check=True, timeout=900)
    return prefix
