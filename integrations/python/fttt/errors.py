"""What the package raises. Each carries the library's own message."""

import builtins

from ._native import lib


class Error(Exception):
    """The base of them all. `status` is the C interface's code."""

    def __init__(self, message: str, status: int = lib.FT_TT_ERROR) -> None:
        super().__init__(message)
        self.status = status


class InvalidError(Error, ValueError):
    """A bad argument, a malformed file or a closed handle."""

    def __init__(self, message: str, status: int = lib.FT_TT_EINVAL) -> None:
        super().__init__(message, status)


class OutOfMemoryError(Error, MemoryError):
    """Card DRAM or host memory is full."""


class NotFoundError(Error, LookupError):
    """No model or tensor has that name."""


class BusyError(Error):
    """Somebody else owns the device."""


class DeviceError(Error):
    """The device is absent or lost, or lacks what is needed."""


class TimeoutError(Error, builtins.TimeoutError):
    """A launch did not finish in time. The message names a core and what it waits for."""


class CanceledError(Error):
    """The launch was aborted."""


class ProgramError(Error):
    """The rules of PTO forbid a tile program."""


class UnsupportedError(Error):
    """It is legal, but libfttt does not do it."""


class StaleError(Error):
    """A staged model was lost or damaged. Load it again."""


class LibraryWarning(UserWarning):
    """Something went wrong that the library could work around, such as a core that it left out."""


_CLASSES: dict[int, type[Error]] = {
    lib.FT_TT_EINVAL: InvalidError,
    lib.FT_TT_ENOMEM: OutOfMemoryError,
    lib.FT_TT_ENOTFOUND: NotFoundError,
    lib.FT_TT_EBUSY: BusyError,
    lib.FT_TT_ENODEV: DeviceError,
    lib.FT_TT_EUNAVAIL: DeviceError,
    lib.FT_TT_ETIMEDOUT: TimeoutError,
    lib.FT_TT_ECANCELED: CanceledError,
    lib.FT_TT_EPTO: ProgramError,
    lib.FT_TT_ENOTSUP: UnsupportedError,
    lib.FT_TT_ESTALE: StaleError,
}


def error_for(status: int, message: str) -> Error:
    return _CLASSES.get(status, Error)(message, status)
