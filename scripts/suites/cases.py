"""The format of the files in testprogs/cases. Each table `[GROUP.NAME]` is one case. The group `gpu` needs a GPU."""

import tomllib
from dataclasses import dataclass, field

from .checks import TESTPROGS


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    # What runs, as the head of the case's file explains. $GDB and $CUDA_GDB are the debuggers.
    run: str

    # The first finding, or all of a mixture. A healthy program has an empty list, and must get no finding.
    finds: list[str] | None = None
    # A part of the first finding's first place. @NAME stands for the line of the source that ends in the comment NAME.
    place: str = ""
    # The ids of notes that must be there, and parts of the summary.
    notes: list[str] = field(default_factory=list)
    says: list[str] = field(default_factory=list)
    # For a cause, the label under which the program reports its own stopwatch for it (testprogs/host/laps.h).
    timed: dict[str, str] = field(default_factory=dict)

    # For causes: dbgprof's subcommand, the debugger's init file, a shell command that runs meanwhile, and more environment.
    # $SILENT_SERVER accepts connections on the loopback interface and never answers.
    subcommand: str = "run"
    init: str = ""
    beside: str = ""
    env: dict[str, str] = field(default_factory=dict)

    # For sessions: how the debugger is driven. That is under, batch, terminal, mi, or attach (to a terminal in its last command).
    way: str = "under"
    # `N * COMMAND` repeats a command, with {turn} counted from one. `think` pauses for a second.
    commands: list[str] = field(default_factory=list)
    duration: int = 0

    # For remedies: commands that must be faster than `run`, and commands that are only timed.
    remedies: list[str] = field(default_factory=list)
    unproven: list[str] = field(default_factory=list)

    @property
    def needs_gpu(self) -> bool:
        return self.group == "gpu"


def cases_of(suite: str) -> list[Case]:
    groups = tomllib.loads((TESTPROGS / f"cases/{suite}.toml").read_text())
    return [Case(group, name, **keys) for group, cases in groups.items() for name, keys in cases.items()]
