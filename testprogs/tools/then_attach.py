"""Runs a script, and then lets $GDB attach and detach. Usage: then_attach.py SCRIPT [ARGUMENT...]"""

import os
import runpy
import subprocess
import sys

del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
subprocess.run([os.environ.get("GDB", "gdb"), "-nx", "-batch", "-p", str(os.getpid())], check=True)
