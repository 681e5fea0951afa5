"""The commands that the package carries, such as ft-convert and ft-info."""

import json
import os
import signal
import subprocess
import sys
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from ._calls import FilePath
from .errors import Error, InvalidError, LibraryWarning

BIN = Path(__file__).parent / "bin"
WRONG_USAGE = 2


def main() -> None:
    """Becomes the command by whose name this was started."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(BIN / Path(sys.argv[0]).name, sys.argv)


def _report_of(command: str, arguments: list[str]) -> dict[str, Any]:
    words: list[str | Path] = [BIN / command, "--json", *arguments]
    pipe = subprocess.PIPE
    with subprocess.Popen(words, stdout=pipe, stderr=pipe, encoding="utf-8", errors="replace") as process:
        try:
            report, complaints = process.communicate()
        except BaseException:
            process.terminate()  # Unlike a kill, this lets it remove its unfinished output.
            process.communicate()
            raise
    lines = [line.removeprefix(f"{command}: ") for line in complaints.splitlines()]
    for line in lines:
        if line.startswith("warning: "):
            warnings.warn(line.removeprefix("warning: "), LibraryWarning, stacklevel=3)
    if process.returncode != 0:
        message = lines[-1] if lines and process.returncode > 0 else f"{command} ended with status {process.returncode}"
        raise (InvalidError if process.returncode == WRONG_USAGE else Error)(message)
    return dict(json.loads(report))


def convert(
    source: FilePath,
    output: FilePath,
    *,
    preset: Literal["production", "fp32", "bf16", "bfp8", "bfp4", "moe_bfp6"] = "production",
    formats: Mapping[str, str] | None = None,
    options: Iterable[str] = (),
) -> dict[str, Any]:
    """Converts a Hugging Face folder or a GGUF file to an FTTW file, and returns the report of ft-convert --json.

    `formats` maps patterns of tensor names to formats. `options` are further arguments for ft-convert.
    """
    overrides = [f"--format={pattern}={format}" for pattern, format in (formats or {}).items()]
    target = f"--output={os.fspath(output)}"
    return _report_of("ft-convert", [target, f"--preset={preset}", *overrides, *options, "--", os.fspath(source)])
