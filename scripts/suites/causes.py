"""Runs the cases of testprogs/cases/causes.toml, and compares what dbgprof finds with what is expected and with their stopwatches."""

import collections
import contextlib
import gzip
import json
import os
import re
import shutil
import socket
import statistics
import string
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TextIO

from .cases import Case, cases_of
from .checks import CUDA_GDB, FIXTURES, GDB, ROOT, Check, Faults, Report, Setup, show, unless

REQUIRED_SHARE_OF_RIGHT_RUNS: float = 0.95
# How far a cause may be from its stopwatch, and how much of the added time may have no cause, in either direction.
TOLERANCE: float = 0.1
TIMEOUT_SECONDS: int = 170


@contextlib.contextmanager
def supervised(command: str, environment: dict[str, str], log: TextIO) -> Iterator[TextIO]:
    """Runs a shell command whose processes all end with the block, or with this script.

    Yields the stream on which testprogs/tools/supervisor.c reports the command's process id and then its wait status.
    """
    control, supervisors_end = socket.socketpair()
    with control, control.makefile() as messages:
        with supervisors_end:
            words = ["./supervisor", "sh", "-c", command]
            supervisor = subprocess.Popen(words, stdin=supervisors_end.fileno(), stdout=log, stderr=log, env=environment)
        control.settimeout(TIMEOUT_SECONDS)
        try:
            yield messages
        finally:
            control.shutdown(socket.SHUT_WR)
            supervisor.wait()


def record(case: Case, setup: Setup, home: Path) -> Path:
    """Runs a case once, and returns its recording. The program's stopwatches are in a file beside it."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = os.environ | {
            "HOME": str(home),
            "XDG_CACHE_HOME": str(home),
            "DBGPROF": setup.dbgprof,
            "GDB": GDB,
            "CUDA_GDB": CUDA_GDB,
            "CPU": str(min(os.sched_getaffinity(0))),
            "SILENT_SERVER": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "DEBUGINFOD_URLS": "",
            "DEBUGINFOD_TIMEOUT": "1",
            "DEBUGINFOD_RETRY_LIMIT": "1",
            "STOPWATCH_FILE": str(home / "recording.stopwatch"),
            "no_proxy": "127.0.0.1",
        }
        environment |= {name: string.Template(value).substitute(environment) for name, value in case.env.items()}
        for init_file in [".gdbinit", ".cuda-gdbinit"]:
            (home / init_file).write_text(case.init + "\n")
        with open(home / "log", "w") as log:
            command = f'exec "$DBGPROF" {case.subcommand} -o "$HOME/recording" {case.run}'
            with supervised(case.beside, environment, log):
                with supervised(command, environment, log) as messages:
                    messages.readline()  # The process id.
                    status = os.waitstatus_to_exitcode(int(messages.readline()))
    if status != 0:
        raise OSError(f"{command} exited with status {status}:\n{(home / 'log').read_text()[-2000:]}")
    return home / "recording"


def without_local_names(recording: bytes, setup: Setup) -> bytes:
    """Returns the recording with neutral paths and a neutral host name, compressed as far as gzip can."""
    directories = {
        Path.cwd(): "/tmp/demo",
        Path(setup.dbgprof).parent: "/tmp/demo/bin",
        ROOT: "/tmp/demo/source",
        Path.home(): "/home/user",
    }
    text = gzip.decompress(recording).decode()
    for directory, neutral in directories.items():
        text = re.sub(rf"(?<![\w/]){re.escape(str(directory))}\b", neutral, text)
    header, _, records = text.replace(json.dumps(socket.gethostname()), '"localhost"').partition("\n")
    return b"".join(gzip.compress(member.encode(), mtime=0) for member in [header + "\n", records])


def is_right(case: Case, found: list[str], notes: list[str]) -> bool:
    """The expected findings must come first, in any order among themselves. A control must have no finding."""
    expected = case.finds
    is_found = set(expected) == set(found[: len(expected)]) if expected else not found
    return is_found and set(case.notes) <= set(notes)


def errors_of(case: Case, report: Report, stopwatch_file: Path) -> dict[str, float]:
    """For each timed cause, how far dbgprof is from the program's stopwatch. "rest" is the share of the added time with no cause."""
    if not case.timed:
        return {}
    laps = [line.split() for line in stopwatch_file.read_text().splitlines()]
    has_run_alone = report["slowdown"] is not None and report["slowdown"]["added_s"] is not None
    errors = {}
    for cause, label in case.timed.items():
        # A warm-up run can come before the run alone.
        *earlier, last = (float(seconds) for name, seconds in laps if name == label)
        truth = last - earlier[-1] if has_run_alone else last
        claimed = sum(finding["added_s" if has_run_alone else "seconds"] for finding in report["findings"] if finding["id"] == cause)
        errors[cause] = claimed / truth - 1
    if has_run_alone:
        errors["rest"] = report["slowdown"]["unexplained_s"] / report["slowdown"]["added_s"]
    return errors


def judge(case: Case, setup: Setup) -> Faults:
    fixture = FIXTURES / "causes" / case.group / f"{case.name}.dbgprof"
    runs = 1 if setup.judges_fixtures else setup.repeat or (3 if case.needs_gpu else 20)
    right = 0
    outcomes: collections.Counter[str] = collections.Counter()
    errors: collections.defaultdict[str, list[float]] = collections.defaultdict(list)
    for number in range(runs):
        with tempfile.TemporaryDirectory() as home:
            recording = fixture if setup.judges_fixtures else record(case, setup, Path(home))
            report = setup.report(recording)
            found, notes = ([item["id"] for item in report[key]] for key in ["findings", "notes"])
            was_right = is_right(case, found, notes)
            errors_of_run = errors_of(case, report, recording.with_suffix(".stopwatch"))
            is_good = was_right and all(abs(error) <= TOLERANCE for error in errors_of_run.values())
            if is_good and setup.renews_fixtures:
                keep(recording, fixture, setup)
            elif not is_good and not setup.judges_fixtures:
                keep(recording, Path(f"{case.name}-wrong-{number}.dbgprof"), setup)
        right += was_right
        outcomes[" + ".join(found) or "nothing"] += 1
        for label, error in errors_of_run.items():
            errors[label].append(error)
    show("found " + ", ".join(f"{outcome} ({count})" for outcome, count in outcomes.most_common()))
    # A healthy program must never get a finding.
    faults = unless(right >= runs * (REQUIRED_SHARE_OF_RIGHT_RUNS if case.finds else 1), f"right in only {right} of {runs} runs")
    for label, each in errors.items():
        show(f"{label}: {statistics.median(each):+.1%}, from {min(each):+.1%} to {max(each):+.1%}")
        faults += unless(abs(statistics.median(each)) <= TOLERANCE, f"{label} is too far from the stopwatch")
    return faults


def keep(recording: Path, kept: Path, setup: Setup) -> None:
    kept.write_bytes(without_local_names(recording.read_bytes(), setup))
    if recording.with_suffix(".stopwatch").exists():
        shutil.copy(recording.with_suffix(".stopwatch"), kept.with_suffix(".stopwatch"))


def checks(setup: Setup) -> Iterator[Check]:
    for case in cases_of("causes"):
        yield Check(case.group, case.name, partial(judge, case, setup), [f"causes-{case.group}"], case.needs_gpu)
