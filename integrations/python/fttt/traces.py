"""A record of what each core did during one launch."""

from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from ._calls import FilePath, call, constant, struct, to_str
from ._handles import Handle
from ._native import ffi, lib
from .errors import InvalidError

Text = Literal["summary", "chrome_json", "svg", "events_csv", "flows_csv", "names_json"]
ENDINGS: dict[str, Text] = {".flows.csv": "flows_csv", ".csv": "events_csv", ".json": "chrome_json", ".svg": "svg"}


class Trace(Handle):
    """It needs no device. Printing it gives a summary of where the time went."""

    def __init__(self, fill: Callable[[Any], object]) -> None:
        super().__init__("trace", fill)

    @property
    def info(self) -> SimpleNamespace:
        """The fields of ft_tt_trace_info."""
        return self._query(lib.ft_tt_trace_get_info, "trace_info")

    def events(self) -> list[SimpleNamespace]:
        """Each has the fields of ft_tt_trace_event."""
        return [self._query(lib.ft_tt_trace_get_event, "trace_event", index) for index in range(self.info.events)]

    def text(self, kind: Text) -> str:
        out = ffi.new("char**")
        call(lib.ft_tt_trace_get_text, self._c, constant("TRACE", kind), out)
        return to_str(out[0])

    def __str__(self) -> str:
        return self.text("summary")

    def save(self, path: FilePath) -> None:
        """As the commands' --trace: .json for Perfetto, .svg, .csv, .flows.csv, or .npy for ft-trace."""
        file = Path(path)
        for ending, kind in ENDINGS.items():
            if file.name.lower().endswith(ending):
                file.write_text(self.text(kind), encoding="utf-8")
                return
        if file.suffix.lower() != ".npy":
            raise InvalidError(f"cannot tell a trace format from {file.name!r}: end it in {', '.join(ENDINGS)} or .npy")
        info = struct("trace_info")
        call(lib.ft_tt_trace_get_info, self._c, info)
        slots = np.empty((info.cores, info.harts, 2 * (info.capacity + 1)), np.int64)
        ffi.memmove(slots, info.slots, slots.nbytes)
        with file.open("wb") as stream:
            np.save(stream, slots)
        file.with_suffix(".names.json").write_text(self.text("names_json"), encoding="utf-8")
