"""Installs dbgprof in each way that the manual gives, and tries `demo`, `run --under` and `reach` with it.

The group `release` takes what scripts/release has built, and `source` builds the last commit. As root, it tries them as `nobody`.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .checks import CUDA_GDB, GDB, ROOT, Check, Faults, Setup, from_conda, run, unmatched

RELEASE: Path = ROOT / "target/dist-files"
OLDEST_GLIBC: str = "2.28"
FORMATS: list[str] = ["text", "json", "folded", "markdown", "html", "svg", "pprof"]


def released(pattern: str) -> str:
    for file in RELEASE.glob(pattern):
        return str(file)
    raise OSError(f"{RELEASE} has no {pattern}; run scripts/release first")


def with_pip(prefix: Path) -> None:
    subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
    subprocess.run([prefix / "bin/pip", "-q", "install", "--no-index", released("*x86_64.whl")], check=True)


def with_uv(prefix: Path) -> None:
    folders = {"UV_TOOL_DIR": str(prefix / "tools"), "UV_TOOL_BIN_DIR": str(prefix / "bin"), "UV_LINK_MODE": "copy"}
    uv = shutil.which("uv") or from_conda("uv", "uv") / "bin/uv"
    subprocess.run([uv, "-q", "tool", "install", "--no-index", "--python", sys.executable, released("*x86_64.whl")], env=os.environ | folders, check=True)


def from_archive(prefix: Path) -> None:
    subprocess.run(["tar", "-xf", released("*x86_64-linux.tar.gz"), "-C", prefix, "--strip-components=1"], check=True)


def on_oldest_glibc(prefix: Path) -> None:
    """The installed executable is made to name that glibc's loader and libraries."""
    with_pip(prefix)
    shutil.copytree(from_conda(f"glibc-{OLDEST_GLIBC}", f"sysroot_linux-64={OLDEST_GLIBC}") / "x86_64-conda-linux-gnu/sysroot/lib64", prefix / "glibc", symlinks=True)
    shutil.copy(from_conda("libgcc", "libgcc") / "lib/libgcc_s.so.1", prefix / "glibc")
    patch = ["--set-interpreter", f"{prefix}/glibc/ld-linux-x86-64.so.2", "--force-rpath", "--set-rpath", f"{prefix}/glibc"]
    subprocess.run([from_conda("patchelf", "patchelf") / "bin/patchelf", *patch, prefix / "bin/dbgprof"], check=True)


def cargo(*arguments: str | Path) -> None:
    subprocess.run(["cargo", "-q", *arguments, "--locked", "--target-dir", Path("cargo").resolve()], check=True)


def from_crate(prefix: Path) -> None:
    subprocess.run(["git", "clone", "-q", ROOT, prefix / "clone"], check=True)
    cargo("package", "--no-verify", "--manifest-path", prefix / "clone/Cargo.toml")
    subprocess.run(["tar", "-xf", next(Path("cargo/package").glob("*.crate")), "-C", prefix], check=True)
    cargo("install", "--root", prefix, "--path", next(prefix.glob("dbgprof-*")))


def from_git(prefix: Path) -> None:
    cargo("install", "--root", prefix, "--git", ROOT.as_uri(), "dbgprof")


def judge(name: str, install: Callable[[Path], None], is_on_gpu: bool) -> Faults:
    with tempfile.TemporaryDirectory() as folder:
        install(Path(folder))
        shutil.copy("kernels" if is_on_gpu else "debuggee", f"{folder}/app")
        subprocess.run(["chmod", "-R", "a+rwX", folder], check=True)
        as_user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []
        dbgprof = [*as_user, "env", "-C", folder, f"HOME={folder}", f"{folder}/bin/dbgprof"]

        def output(step: str, *arguments: str) -> str:
            return run(f"{name}-{step}", [*dbgprof, *arguments]).output

        under = ["--under", CUDA_GDB if is_on_gpu else GDB]
        faults = unmatched(output("demo", "demo", *under, "-o", "demo.dbgprof"), r"\n1\. .*churns the host heap")
        for form in FORMATS:
            faults += unmatched(output(form, "report", "demo.dbgprof", "--format", form), "(?i)launch" if form != "pprof" else ".")
        if is_on_gpu:
            faults += unmatched(output("run", "run", *under, "./app", "40000"), r"\n1\. Each kernel launch waits")
            return faults + unmatched(output("reach", "reach", *under, "--at", "relax", "--hit", "5000", "./app", "6000"), "relax<<<.*turn=5000")
        faults += unmatched(output("run", "run", *under, "--ex", "break milestone if round < 0", "./app", "5000", "1000"), r"\n1\. .*[Bb]reakpoint")
        return faults + unmatched(output("reach", "reach", *under, "--at", "milestone", "--if", "round == 5000", "./app", "6000", "10"), "round=(round@entry=)?5000")


def checks(_: Setup) -> Iterator[Check]:
    ways = {
        "release": {"pip": with_pip, "uv": with_uv, "archive": from_archive, "oldest-glibc": on_oldest_glibc},
        "source": {"crate": from_crate, "git": from_git},
    }
    for group, installers in ways.items():
        for name, install in installers.items():
            yield Check(group, name, partial(judge, name, install, False), ["debuggee"])
    yield Check("gpu", "wheel", partial(judge, "wheel", with_pip, True), ["kernels"], needs_gpu=True)
