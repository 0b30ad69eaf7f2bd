"""Prints the share of its time that was taken from a busy loop below DEPTH Python frames.

Usage: deep.py SECONDS DEPTH. The loop is `gaps_in` of ./libbusy.so, which is built from host/busy.c.

Each frame has a function and a file of its own. A module is imported before each is made, so that they lie scattered
over the heap as those of a real program do.
"""

import ctypes
import importlib
import sys
from collections.abc import Callable
from typing import Any

MODULES = """argparse ast base64 bisect calendar cmd code configparser copy csv dataclasses datetime decimal difflib dis
email.parser filecmp fileinput fractions ftplib getopt gettext glob gzip hashlib heapq html.parser http.client inspect
ipaddress json logging mailbox mimetypes netrc optparse pathlib pickle platform plistlib pprint queue random sched shlex
smtplib statistics tarfile textwrap unittest""".split()


def caller_of(callee: Callable[[float], float], level: int) -> Callable[[float], float]:
    importlib.import_module(MODULES[level % len(MODULES)])
    names: dict[str, Any] = {"callee": callee}
    exec(compile(f"def level_{level}(seconds):\n    return callee(seconds)", f"/app/level_{level}.py", "exec"), names)
    return names[f"level_{level}"]


seconds, depth = float(sys.argv[1]), int(sys.argv[2])
gaps_in = ctypes.CDLL("./libbusy.so").gaps_in
gaps_in.argtypes, gaps_in.restype = [ctypes.c_double], ctypes.c_double
function: Callable[[float], float] = gaps_in
for level in range(depth - 1):
    function = caller_of(function, level)
print("taken", function(seconds) / seconds)
