"""Measures what the Python package adds to a token. Run it where the package is installed.

Usage: python_overhead.py CHECKPOINT

It times Decoder.next() and feed(), and takes away the time inside the C call. The watch for Ctrl-C is part of that
call, so its cost is measured apart and added. Most of the time goes to whatever has left the host's caches
during a token. So it is measured three times: with the C call replaced by nothing, replaced by a wait of a token's
length, and on the fake.
"""

import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import fttt
from fttt._native import ffi, lib

TOKENS = 200
TOKEN_SECONDS = 0.005
CALLS = 200


def wait_as_for_a_card(*_: object) -> int:
    end = time.perf_counter() + TOKEN_SECONDS
    while time.perf_counter() < end:
        pass
    return 0


FEEDS = {"back to back": lambda *_: 0, "around a wait": wait_as_for_a_card, "on the fake": lib.feed_token}


def seconds_outside_c(step: Callable[[list[int]], object], feed: Callable[..., int]) -> float:
    inside = 0.0

    def timed_feed(*arguments: Any) -> Any:
        nonlocal inside
        start = time.perf_counter()
        status = feed(*arguments)
        inside = time.perf_counter() - start
        return status

    timed = SimpleNamespace(**{name: getattr(lib, name) for name in dir(lib)} | {"feed_token": timed_feed})
    samples = []
    with mock.patch("fttt.decoders.lib", timed):
        for _ in range(TOKENS):
            start = time.perf_counter()
            step([1])
            samples.append(time.perf_counter() - start - inside)
    return statistics.median(samples)


def seconds_to_watch(device: fttt.Device) -> float:
    handle = device._c
    watched = min(timeit.repeat(lambda: lib.watched_wait(handle, handle, 0, 0), number=CALLS))
    plain = min(timeit.repeat(lambda: lib.watched_wait(ffi.NULL, handle, 0, 0), number=CALLS))
    return (watched - plain) / CALLS


with fttt.Device("fake") as device, tempfile.TemporaryDirectory() as scratch:
    fttt.convert(sys.argv[1], Path(scratch, "model.fttw"))
    decoder = device.load(Path(scratch, "model.fttw")).decoder(context=2 * TOKENS)
    watch = seconds_to_watch(device)
    for method in (decoder.next, decoder.feed):
        for name, feed in FEEDS.items():
            print(f"{method.__name__}() {name}: {1e6 * (seconds_outside_c(method, feed) + watch):.1f} us a token")
