"""Compile the runner, and the kernels once per instruction set; pyproject.toml holds the rest."""

import os
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NATIVE = Path("sinpe_fast/_backends/native")
RUNNER = Path("sinpe_fast/_backends/runner")

# A fused or reordered operation would change bits. These come after CFLAGS, so they win.
# machine.h holds the pragma that older versions of MSVC need too.
EXACT = {
    "gnu": ["-O3", "-fno-fast-math", "-ffp-contract=off", "-fno-trapping-math", "-fno-wrapv"],
    "msvc": ["/O2", "/fp:precise"],
}
AVX2 = ["-mavx2", "-mfma", "-mf16c"]
AVX512 = ["-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512"]
INSTRUCTION_SETS = {
    "baseline": {"gnu": [], "msvc": []},
    "avx2": {"gnu": AVX2, "msvc": ["/arch:AVX2"]},
    "avx512": {"gnu": AVX2 + AVX512, "msvc": ["/arch:AVX512"]},
}


def targets_x86_64() -> bool:
    # A macOS build names its targets in ARCHFLAGS; a universal one gets the baseline alone.
    target = os.environ.get("ARCHFLAGS") or sysconfig.get_platform()
    return "arm64" not in target and ("x86_64" in target or "amd64" in target)


class BuildKernels(build_ext):
    def build_extension(self, ext: Extension) -> None:
        family = "msvc" if self.compiler.compiler_type == "msvc" else "gnu"
        flags = INSTRUCTION_SETS.get(ext.name.rpartition(".")[2], INSTRUCTION_SETS["baseline"])
        ext.extra_compile_args = EXACT[family] + flags[family]
        super().build_extension(ext)


def extension_of(source: Path) -> Extension:
    folders = sorted({source.parent, NATIVE})
    return Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[*(folder.as_posix() for folder in folders), numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        depends=[header.as_posix() for folder in folders for header in folder.glob("*.h")],
    )


builds = [NATIVE / f"{isa}.pyx" for isa in (INSTRUCTION_SETS if targets_x86_64() else ["baseline"])]
extensions = cythonize(
    [extension_of(source) for source in (*builds, RUNNER / "compiled.pyx")],
    include_path=[".", NATIVE.as_posix()],
    build_dir="build/cython",
    compiler_directives={
        "language_level": 3,
        "cdivision": True,
        "auto_pickle": False,
        # Globals and objects are written once: at import, under a lock, or when they are made.
        "freethreading_compatible": True,
    },
)
for extension in extensions:
    extension.optional = True  # without a C compiler, Numba and NumPy do the work

setup(ext_modules=extensions, cmdclass={"build_ext": BuildKernels})
