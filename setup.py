"""Declares the native extension; everything else is in setup.cfg."""

import os
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup

LAYERS = "models", "traces", "sim", "backends"
OPTIMIZE = os.environ.get("WAYLAB_OPTIMIZE", "-O2")  # a build with sanitizers is slow to optimize


def native_files(pattern: str) -> list[str]:
    return [str(file) for layer in LAYERS for file in sorted(Path(layer).rglob(pattern))]


ParallelCompile().install()
setup(
    ext_modules=[
        Pybind11Extension(
            "waylab.models._native",
            sources=native_files("*.cpp"),
            depends=native_files("*.h*"),
            include_dirs=["."],
            cxx_std=17,
            # Fused multiply-adds would make results depend on the CPU.
            # Packing neighbouring scalars into vectors slows the kernel by a tenth.
            extra_compile_args=[OPTIMIZE, "-ffp-contract=off", "-fno-tree-slp-vectorize"],
        )
    ]
)
