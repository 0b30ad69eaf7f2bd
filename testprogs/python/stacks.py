"""Goes quickly from place to place until the file `done` exists, and writes what `traceback` reports at each place.

`expected.json` appears once all places have been visited. Under `stacks` it has the frames of each place, and under
`lines` every line that a function of this program can be at.
"""

import dis
import itertools
import json
import os
import threading
import traceback
from collections.abc import Coroutine, Generator, Iterator
from types import CodeType, coroutine
from typing import Any

import probe

PLACES = ["line 1", "line 2", "recursion", "generator", "coroutine", "callback", "constructor", "handler", "unicode",
          "compiled 0", "compiled 1", "compiled 2", "thread", "native thread", "held"]

stacks: dict[int, list[tuple[str, str, int]]] = {}
lines: set[tuple[str, str, int]] = set()


def noted(place: str) -> int:
    index = PLACES.index(place)
    if index not in stacks:
        stacks[index] = [(frame.name, frame.filename, frame.lineno or 0) for frame in traceback.extract_stack()[:-1]]
    return index


def stay(place: str, manner: str) -> None:
    probe.stay(noted(place), manner)


def note_lines(code: CodeType) -> None:
    starts = [line or 0 for _, line in dis.findlinestarts(code)]
    lines.update((code.co_name, code.co_filename, line) for line in [0, code.co_firstlineno, *starts])
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            note_lines(constant)


def recurse(depth: int, manner: str) -> None:
    if depth:
        return recurse(depth - 1, manner)
    stay("recursion", manner)


def inner_generator(manner: str) -> Iterator[int]:
    yield 1
    stay("generator", manner)
    yield 2


def outer_generator(manner: str) -> Iterator[int]:
    yield from inner_generator(manner)


@coroutine
def suspend() -> Generator[None, None, None]:
    yield


async def inner_coroutine(manner: str) -> None:
    await suspend()
    stay("coroutine", manner)
    await suspend()


async def outer_coroutine(manner: str) -> None:
    await inner_coroutine(manner)


def resume_twice(task: Coroutine[None, None, None]) -> None:
    task.send(None)
    task.send(None)


def through_c(manner: str) -> None:
    def called_back() -> None:
        stay("callback", manner)

    probe.call_back(called_back)


class Model:
    def __init__(self, manner: str) -> None:
        stay("constructor", manner)


def handle(manner: str) -> None:
    try:
        raise KeyError
    except KeyError:
        stay(
            "handler",
            manner,
        )


def größe(manner: str) -> None:
    模型(manner)


def 模型(manner: str) -> None:
    stay("unicode", manner)


def compile_and_run(number: int, manner: str) -> None:
    """Each function is freed before the next is made, which then gets its addresses."""
    source = "\n" * 300 * number + f"def compiled_{number}(): stay('compiled {number}', manner)"
    code = compile(source, f"<compiled {number}>", "exec")
    if PLACES.index(f"compiled {number}") not in stacks:
        note_lines(code)
    names: dict[str, Any] = {"stay": stay, "manner": manner}
    exec(code, names)
    names.pop(f"compiled_{number}")()


def visit_places(manner: str) -> None:
    stay("line 1", manner)
    stay("line 2", manner)
    recurse(50, manner)
    for _ in outer_generator(manner):
        pass
    resume_twice(outer_coroutine(manner))
    through_c(manner)
    Model(manner)
    handle(manner)
    größe(manner)
    for number in range(3):
        compile_and_run(number, manner)


def visit_from_thread(place: str) -> bool:
    for manner in ["spin"] * 10 + ["long sleep"]:
        stay(place, manner)
    return not os.path.exists("done")


def work() -> None:
    while visit_from_thread("thread"):
        pass


def write_expected() -> None:
    with open(__file__, encoding="utf-8") as source:
        note_lines(compile(source.read(), __file__, "exec"))
    with open("expected.tmp", "w", encoding="utf-8") as file:
        json.dump({"stacks": [stacks[index] for index in range(len(PLACES))], "lines": sorted(lines)}, file)
    os.rename("expected.tmp", "expected.json")


def main() -> None:
    threading.Thread(target=work).start()
    threading.Thread(target=probe.repeat_on_native_thread, args=[lambda: visit_from_thread("native thread")]).start()
    for turn, manner in enumerate(itertools.cycle(["spin", "spin with GIL", "short sleep"])):
        visit_places(manner)
        if turn % 20 == 0:
            stay("held", "breakpoint")
        if len(stacks) == len(PLACES) and not os.path.exists("expected.json"):
            write_expected()
        if os.path.exists("done"):
            break


main()
