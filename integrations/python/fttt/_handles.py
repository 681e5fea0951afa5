"""Owning the C interface's handles."""

import _signal
import threading
import weakref
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar

from ._calls import Array, call, fields_of, struct
from ._native import ffi, lib
from .errors import CanceledError, InvalidError

HandleType = TypeVar("HandleType", bound="Handle")


class Handle:
    """Owns an ft_tt_<kind>, until close(), the end of a `with` block, or its last reference."""

    def __init__(self, kind: str, fill: Callable[[Any], object]) -> None:
        """`fill` calls the C function that makes it, with the `out` that it is given."""
        close = getattr(lib, f"ft_tt_{kind}_close")
        # Owned before it exists, so that an exception at any point closes it.
        cell = ffi.gc(ffi.new(f"ft_tt_{kind}**"), lambda cell: close(cell[0]))
        try:
            fill(cell)
        except BaseException:
            ffi.release(cell)
            raise
        self._pointer: Any = ffi.gc(cell[0], lambda _: ffi.release(cell))

    @property
    def _c(self) -> Any:
        """The pointer. While a call holds it, another thread's close() only takes effect afterwards."""
        if (pointer := self._pointer) is None:
            raise InvalidError(f"this {type(self).__name__} is closed")
        return pointer

    def _query(self, function: Callable[..., int], name: str, *arguments: Any) -> SimpleNamespace:
        out = struct(name)
        call(function, self._c, *arguments, out)
        return fields_of(out[0])

    def close(self) -> None:
        self._pointer = None

    def __enter__(self: HandleType) -> HandleType:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")


class Queued:
    """A launch's ticket, and the arrays that the library may write until the launch is over."""

    def __init__(self, outputs: list[Array]) -> None:
        self.ticket = ffi.new("ft_tt_ticket*")  # 0 until it is queued.
        self.outputs = outputs


class DeviceHandle(Handle):
    """What the handles that are made from a device need of it."""

    def __init__(self, fill: Callable[[Any], object]) -> None:
        super().__init__("device", fill)
        self._children: weakref.WeakSet[Handle] = weakref.WeakSet()
        self._queued: set[Queued] = set()

    def _watched(self) -> Any:
        """The first argument of a watched_ call. A program with its own SIGINT handler decides for itself."""
        # signal.getsignal() is the same, but raises and catches an exception inside, which costs microseconds.
        if _signal.getsignal(_signal.SIGINT) is not _signal.default_int_handler:
            return ffi.NULL
        return self._c if threading.get_ident() == threading.main_thread().ident else ffi.NULL

    def _wait(self, ticket: int, timeout_ms: int) -> None:
        try:
            call(lib.watched_wait, self._watched(), self._c, ticket, timeout_ms)
        except CanceledError:
            self._forget_up_to(ticket)
            raise
        self._forget_up_to(ticket)

    def _forget_up_to(self, ticket: int) -> None:
        self._queued.difference_update([each for each in list(self._queued) if 0 < each.ticket[0] <= ticket])

    def abort(self) -> None:
        """Abandons every unfinished launch, whichever thread queued it. The device stays usable."""
        latest = max((each.ticket[0] for each in list(self._queued)), default=0)
        call(lib.ft_tt_abort, self._c)
        self._forget_up_to(latest)

    def close(self) -> None:
        """Closes the device and all that was made from it. Staged models stay on the card."""
        for child in list(self._children):
            child.close()
        super().close()


class Child(Handle):
    """A handle that was made from a device, and is closed with it."""

    def __init__(self, device: DeviceHandle, kind: str, fill: Callable[[Any], object]) -> None:
        super().__init__(kind, fill)
        self._device = device
        device._children.add(self)
