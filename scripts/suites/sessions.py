"""Makes the debugging sessions of testprogs/cases/sessions.toml, and compares dbgprof's answers with a stopwatch round each command.

perf_event is denied, and the recordings are redacted. Run one session at a time, because cuda-gdb can hang if several stop one GPU.
"""

import json
import os
import pty
import re
import select
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .cases import Case, cases_of
from .checks import CUDA_GDB, FIXTURES, GDB, LIMIT_SECONDS, TESTPROGS, Check, Faults, Report, Setup, show, unless

LIMITED: list[str] = ["timeout", "--foreground", "-s", "KILL", str(LIMIT_SECONDS)]
PROMPT: str = "<ready>"
SETTINGS: list[str] = ["set height 0", "set confirm off", "set breakpoint pending on", f"set prompt {PROMPT}"]
# Of the time of all causes, in the stops whose reason does not show.
LARGEST_SHARE_WITHOUT_REASON: float = 0.05


def program_of(case: Case) -> str:
    return case.run.split()[0].removeprefix("./")


def with_lines(case: Case, text: str) -> str:
    source = next(TESTPROGS.glob(f"*/{program_of(case)}.*"))
    marks = {line.rsplit("// ", 1)[-1]: number for number, line in enumerate(source.read_text().splitlines(), 1)}
    return re.sub(r"@(\w+)", lambda mark: f"{source.name}:{marks[mark[1]]}", text)


def each_command(case: Case) -> list[str]:
    repeated = [re.fullmatch(r"(?:(\d+) \* )?(.*)", with_lines(case, command)) for command in case.commands]
    return [parts[2].replace("{turn}", str(turn + 1)) for parts in repeated if parts for turn in range(int(parts[1] or 1))]


def command_line(case: Case) -> list[str]:
    return [path for word in case.run.split() for path in (sorted(map(str, Path().glob(word))) if "*" in word else [word])]


class Session:
    """A debugger at a terminal, or on pipes for the machine interface."""

    def __init__(self, command: list[str], is_mi: bool) -> None:
        if is_mi:
            self.child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            assert self.child.stdin and self.child.stdout
            self.input, self.output = self.child.stdin.fileno(), self.child.stdout.fileno()
        else:
            self.input, terminal = pty.openpty()
            self.output = self.input
            self.child = subprocess.Popen(["setsid", "-c", *command], stdin=terminal, stdout=terminal, stderr=terminal)
            os.close(terminal)
        self.is_mi, self.log = is_mi, bytearray()
        self.read_until(rb"\(gdb\)|\(cuda-gdb\)" if is_mi else PROMPT.encode())

    def read_until(self, pattern: bytes) -> None:
        start = len(self.log)
        while True:
            chunk = os.read(self.output, 1 << 16) if select.select([self.output], [], [], LIMIT_SECONDS)[0] else b""
            if not chunk:
                raise OSError(f"the debugger ended or hung after: {self.log[-300:]!r}")
            self.log += chunk
            if re.search(pattern, self.log[max(start, len(self.log) - len(chunk) - 16) :]):
                return

    def send(self, command: str) -> None:
        os.write(self.input, f"{command}\n".encode())

    def time(self, command: str) -> float:
        began = time.monotonic()
        if command == "think":
            time.sleep(1)
        else:
            self.send(command)
            self.read_until(rb"\^done|\^error|\*stopped" if self.is_mi else PROMPT.encode())
        return time.monotonic() - began

    def finish(self) -> None:
        self.send("-gdb-exit" if self.is_mi else "quit")
        try:
            self.read_until(rb"(?!)")
        except OSError:
            self.child.wait()


def record(case: Case, dbgprof: str) -> dict[str, list[float]]:
    """Makes the case's recording, and returns the stopwatch's times by command."""
    sample = [*LIMITED, "./without_perf_event", dbgprof, "attach" if case.way == "attach" else "run"]
    sample += ["-o", f"{case.name}.raw", *(["--duration", str(case.duration)] if case.duration else [])]
    commands, program = each_command(case), command_line(case)
    installed = CUDA_GDB if case.needs_gpu else GDB
    times: dict[str, list[float]] = defaultdict(list)
    debugger = [installed, "-nx", "-q", *(word for setting in SETTINGS for word in ("-iex", setting))]
    with open(f"{case.name}.log", "wb") as log:
        if case.way in ("under", "batch"):
            options = [word for command in commands for word in ("--ex" if case.way == "under" else "-ex", command)]
            start = ["--under", installed, *options] if case.way == "under" else [*debugger, "-batch", *options, "--args"]
            subprocess.run([*sample, *start, *program], stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False)
            return times
        debugger += [*(["-i=mi"] if case.way == "mi" else []), "--args", *program]
        session = Session([*LIMITED, *debugger] if case.way == "attach" else [*sample, "-q", *debugger], case.way == "mi")
        for command in commands[: -1 if case.way == "attach" else None]:
            listed_as = re.sub(r'^-exec-|^-interpreter-exec console "(.*)"|^(-[a-z-]+) .*', r"\1\2", command)
            times[listed_as].append(session.time(command))
        if case.way == "attach":
            session.send(commands[-1])
            time.sleep(2)
            subprocess.run([*sample, str(session.child.pid)], stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False)
            os.write(session.input, b"\x03")
            session.read_until(PROMPT.encode())
        session.finish()
        log.write(session.log[:20000])
    return times


def keep(case: Case, dbgprof: str, kept: Path) -> None:
    """Leaves the redacted recording, and the stopwatch's count and seconds for each command that takes some time."""
    times = record(case, dbgprof)
    subprocess.run([dbgprof, "ticket", "-o", f"{case.name}.ticket", f"{case.name}.raw"], capture_output=True, check=True)
    shutil.move(f"{case.name}.ticket/recording.dbgprof", kept)
    shutil.rmtree(f"{case.name}.ticket")
    slow = {command: [len(laps), round(sum(laps), 3)] for command, laps in times.items() if sum(laps) > 0.1}
    stopwatch = {command: figures for command, figures in slow.items() if command not in ("think", "run", "continue")}
    kept.with_suffix(".json").unlink(missing_ok=True)
    if stopwatch:
        kept.with_suffix(".json").write_text(json.dumps(stopwatch) + "\n")


def faults_of_summary(case: Case, report: Report, summary: str) -> Faults:
    faults = [f"the summary lacks {part}" for part in case.says if with_lines(case, part) not in summary]
    if case.finds:
        first: Report = next(iter(report["findings"]), {"id": None})
        place = with_lines(case, case.place)
        faults += unless(first["id"] == case.finds[0] and place in (first["where"] or ""), f"the first finding is not {case.finds[0]} in {place}")
    at_prompt = sum(row["seconds"] for row in report["runs"][-1]["ledger"] if row["cost"] == "prompt")
    is_prompt_right = at_prompt >= 0.95 * case.commands.count("think") and (not at_prompt or case.way in ("terminal", "mi"))
    return faults + unless(is_prompt_right, f"the time at the prompt is {at_prompt:.2f} s")


def faults_of_commands(report: Report, stopwatch: Path) -> Faults:
    listed = {entry["command"]: entry for entry in report["commands"]}
    faults: Faults = []
    for text, (count, seconds) in (json.loads(stopwatch.read_text()) if stopwatch.exists() else {}).items():
        entry = listed.get(text, {"count": 0, "count_is_lower_bound": False, "seconds": 0})
        show(f"{text}: stopwatch {count} in {seconds} s, dbgprof {entry['count']} in {entry['seconds']:.3f} s")
        is_counted = entry["count"] <= count if entry["count_is_lower_bound"] else entry["count"] == count
        faults += unless(is_counted and abs(entry["seconds"] - seconds) <= max(0.05, 0.15 * seconds), f"the figures of {text} are off")
    return faults


def folder_of(setup: Setup) -> Path:
    return FIXTURES / "sessions" if setup.judges_fixtures or setup.renews_fixtures else Path()


def judge(case: Case, setup: Setup) -> Faults:
    recording = folder_of(setup) / f"{case.group}-{case.name}.dbgprof"
    if not setup.judges_fixtures:
        keep(case, setup.dbgprof, recording)
    report = setup.report(recording)
    summary = " ".join(subprocess.check_output([setup.dbgprof, "report", recording], text=True).split())
    return faults_of_summary(case, report, summary) + faults_of_commands(report, recording.with_suffix(".json"))


def judge_reasons(setup: Setup) -> Faults:
    reports = [setup.report(recording) for recording in folder_of(setup).glob("*.dbgprof")]
    causes = [(cause["id"], cause["added_s"] or cause.get("seconds", 0)) for report in reports for cause in report["findings"] + report["minor"]]
    if not causes:
        return ["no session has been recorded"]
    share = sum(seconds for name, seconds in causes if name == "debugger-stops") / sum(seconds for _, seconds in causes)
    show(f"Stops for a reason that does not show hold {share:.1%} of the causes' time.")
    return unless(share < LARGEST_SHARE_WITHOUT_REASON, "too many stops have no reason")


def checks(setup: Setup) -> Iterator[Check]:
    for case in cases_of("sessions"):
        libraries = ["large.so", "copies"] if program_of(case) == "open_each" else []
        yield Check(case.group, case.name, partial(judge, case, setup), ["without_perf_event", program_of(case), *libraries], case.needs_gpu)
    yield Check("all", "reasons", partial(judge_reasons, setup))
