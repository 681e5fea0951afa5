"""Builds the Python package. `make` builds the library and the commands, which go inside it."""

import os
import re
import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_ext import build_ext


class BuildWithLibrary(build_ext):
    def run(self) -> None:
        package = Path(self.get_ext_fullpath("fttt._native")).parent.resolve()
        jobs = len(os.sched_getaffinity(0))
        subprocess.run(["make", f"--jobs={jobs}", "fill-python-package", f"PACKAGE={package}"], check=True)
        self.library_dirs.append(str(package / "lib"))
        self.force = True  # It does not know which headers the binding reads.
        super().run()


work = Path(os.environ.get("BUILD", "build")) / "python"
work.mkdir(parents=True, exist_ok=True)
setup(
    version=re.findall(r"^VERSION := (.+)", Path("Makefile").read_text(), flags=re.MULTILINE)[0],
    cffi_modules=["integrations/python/native/binding.py:builder"],
    cmdclass={"build_ext": BuildWithLibrary},
    options={"build": {"build_base": str(work)}, "bdist_wheel": {"py_limited_api": "cp310"}},
)
