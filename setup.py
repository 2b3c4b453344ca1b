"""Declares the native extension; everything else is in setup.cfg."""

from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup

ParallelCompile().install()
setup(
    ext_modules=[
        Pybind11Extension(
            "waylab.models._native",
            sources=["models/bindings.cpp", "traces/bindings.cpp", "sim/bindings.cpp"],
            depends=sorted(map(str, Path().glob("*/*.hpp"))),
            include_dirs=["."],
            cxx_std=17,
            # Fused multiply-adds would make results depend on the CPU.
            extra_compile_args=["-O3", "-ffp-contract=off"],
        )
    ]
)
