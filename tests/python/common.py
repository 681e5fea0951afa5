"""What the Python tests share. They run on the installed package, as its users would."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import fttt

CHECKPOINT = Path(__file__).parent.parent / "data/checkpoints/llama"
SCRIPTS = Path(sys.executable).parent


def integers(*shape: int, seed: int = 0) -> npt.NDArray[np.float32]:
    """Small ones, which every format holds and the card multiplies exactly."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float32)


def command(name: str, *arguments: str | Path) -> Any:
    return json.loads(subprocess.run([SCRIPTS / name, *arguments, "--json"], check=True, stdout=subprocess.PIPE).stdout)


class OnFake(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)
        self.device = fttt.Device("fake")
        self.addCleanup(self.device.close)

    def artifact(self) -> Path:
        fttt.convert(CHECKPOINT, self.scratch / "tiny.fttw")
        return self.scratch / "tiny.fttw"
