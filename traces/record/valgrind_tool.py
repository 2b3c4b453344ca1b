"""Building valgrind_tool.c, once for each Valgrind."""

import hashlib
import os
import platform
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from ...models import RunError

_SOURCE = Path(__file__).with_name("valgrind_tool.c")
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_LOAD_ADDRESS = 0x58000000  # where Valgrind expects a tool, on both


def built_tool(prefix: Path) -> Path:
    """A tool links to the very Valgrind that runs it, so it cannot be shipped built."""
    architecture = _ARCHITECTURES.get(platform.machine())
    name = f"valgrind/libcoregrind-{architecture}-linux.a"
    core = next(iter((*prefix.glob(f"lib*/{name}"), *prefix.glob(f"lib/*/{name}"))), None)
    if not core or not shutil.which("cc"):
        raise RunError(
            "recording needs a C compiler (cc) and Valgrind's headers and libraries for x86-64 or "
            f"AArch64 under {prefix}; install gcc, and valgrind-devel where that is a package"
        )
    sources = _SOURCE.read_bytes() + _SOURCE.with_name("branch_predictor.h").read_bytes()
    digest = hashlib.sha256(sources + f"{core} {core.stat().st_mtime_ns}".encode())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "waylab")
    tool = cache / f"recorder-{digest.hexdigest()[:16]}"
    if tool.exists():
        return tool
    cache.mkdir(parents=True, exist_ok=True)
    defines = f"VGA_{architecture}", "VGO_linux", f"VGP_{architecture}_linux"
    libraries = (core.with_name(f"lib{each}-{architecture}-linux.a") for each in ("vex", "gcc-sup"))
    with TemporaryDirectory(dir=cache) as scratch:
        draft = Path(scratch, tool.name)
        build = [
            *("cc", "-O2", "-fno-builtin", "-fno-stack-protector", "-fno-strict-aliasing"),
            *("-static", "-nodefaultlibs", "-nostartfiles", "-u", "_start", "-Wl,--build-id=none"),
            f"-Wl,-Ttext-segment={_LOAD_ADDRESS:#x}",
            f"-I{prefix / 'include' / 'valgrind'}",
            *(f"-D{each}=1" for each in defines),
            *map(str, (_SOURCE, core, *libraries, "-lgcc", "-o", draft)),
        ]
        result = subprocess.run(build, capture_output=True, text=True)
        if result.returncode:
            raise RunError(f"the recorder could not be built:\n{result.stderr[-2000:]}")
        draft.replace(tool)
    return tool
