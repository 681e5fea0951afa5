"""Running llama.cpp's programs, with the plug-in or without, and reading their logs."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ATTEMPTS = 5
LOOPBACK = "127.0.0.1"
SUMMARY = (
    r"fttt: (\d+) weights uploaded, (\d+) already staged, (\d+) on the CPU; "
    r".*: (\d+) bytes uploaded, (\d+) launches, (\d+) operations on the CPU"
)


@dataclass
class Summary:
    """The plug-in's closing line."""

    uploaded: int
    staged: int
    left_on_cpu: int
    uploaded_bytes: int
    launches: int
    cpu_operations: int


@dataclass
class Run:
    output: bytes = b""
    log: str = ""

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")

    def numbers(self, pattern: str) -> list[float]:
        """Those of the pattern's last match."""
        found = list(re.finditer(pattern, self.log + self.text))
        if not found:
            sys.exit(f"{self.log[-2000:]}\nthe output has nothing like {pattern!r}")
        return [float(group) for group in found[-1].groups()]

    @property
    def summary(self) -> Summary:
        return Summary(*map(int, self.numbers(SUMMARY)))


@dataclass
class Runner:
    plugin: Path
    programs: Path
    scratch: Path
    failures: int = 0

    def environment(self, device: str | None, weights: str = "") -> dict[str, str]:
        """With no device, the plug-in is not loaded."""
        names = {name: value for name, value in os.environ.items() if not name.startswith(("GGML_BACKEND", "FTTT_"))}
        if device is None:
            return names
        return names | {
            "GGML_BACKEND_PATH": str(self.plugin.resolve()),
            "FTTT_DEVICE": device,
            "FTTT_GGML_FORMAT": weights,
        }

    def run(self, command: list[object], device: str | None, weights: str = "", status: int = 0) -> Run:
        done = subprocess.run(
            [str(word) for word in command],
            env=self.environment(device, weights),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        run = Run(done.stdout, done.stderr.decode(errors="replace"))
        if done.returncode != status:
            sys.exit(f"{run.log[-2000:]}\n{' '.join(map(str, command))} ended with status {done.returncode}")
        return run

    def command(self, program: str, model: Path, *arguments: object) -> list[object]:
        return [self.programs / program, "-m", model, "-t", 1, "-v", "--no-warmup", *arguments]

    def llama(self, program: str, model: Path, device: str | None, *arguments: object, weights: str = "") -> Run:
        named = "none" if device is None else "FTTT"
        # llama.cpp writes its log from a thread that it does not wait for, so on a busy host the end can be lost.
        last_words = "~llama_context" if device is None else "weights uploaded"
        for _ in range(ATTEMPTS):
            run = self.run(self.command(program, model, "--device", named, *arguments), device, weights)
            if last_words in run.log:
                break
        return run

    @contextlib.contextmanager
    def server(self, command: list[object], device: str | None) -> Iterator[tuple[int, Run]]:
        """Runs it on a free port of the loopback address. The Run has its log once it has ended."""
        with socket.socket() as probe:
            probe.bind((LOOPBACK, 0))
            port = probe.getsockname()[1]
        words = [str(word) for word in (*command, "--host", LOOPBACK, "--port", port)]
        path, run = self.scratch / f"{port}.log", Run()
        with path.open("wb") as log:
            process = subprocess.Popen(
                words, env=self.environment(device), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            while not is_listening(port):
                if process.poll() is not None:
                    sys.exit(f"{path.read_text(errors='replace')[-2000:]}\n{words[0]} ended")
                time.sleep(0.1)
            yield port, run
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait()
            run.log = path.read_text(errors="replace")

    def report(self, passed: bool, text: str) -> None:
        print(f"{'pass' if passed else 'FAIL'}: {text}", flush=True)
        self.failures += not passed


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
