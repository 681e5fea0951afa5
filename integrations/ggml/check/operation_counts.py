"""Runs ggml's own test-backend-ops, and counts the cases in which the card did the work."""

import re
from collections import Counter
from pathlib import Path

from running import SUMMARY, Runner

# What a token of Llama, Qwen2 or Qwen3 is made of.
OF_A_TOKEN = {"GET_ROWS", "RMS_NORM", "MUL", "MUL_MAT", "ADD", "ROPE", "SET_ROWS", "CPY", "FLASH_ATTN_EXT", "SWIGLU"}


def check_operations(runner: Runner, program: Path) -> None:
    run = runner.run([program, "test", "-b", "FTTT"], "fake")  # A failed case fails the program.
    cases = re.findall(r"^ +(\w+)\(.*\): \S*OK", run.text, re.MULTILINE)
    # Each case frees its buffer, which closes the device.
    summaries = re.findall(SUMMARY, run.log)
    on_card = Counter(
        name for name, (*_, launches, on_cpu) in zip(cases, summaries, strict=True) if launches != "0" and on_cpu == "0"
    )
    for name, passed in sorted(Counter(cases).items()):
        print(f"      {name}: {passed} passed, {on_card[name]} of them wholly on the card")
    missing = sorted(OF_A_TOKEN - set(on_card))
    runner.report(not missing, f"{len(cases)} cases passed; operations of a token with none on the card: {missing}")
