"""Calling the C interface: statuses become exceptions, and Python's values become C's."""

import operator
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable
from types import SimpleNamespace, TracebackType
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from ._native import ffi, lib
from .errors import InvalidError, LibraryWarning, error_for

Array = npt.NDArray[np.float32]
Format = Literal["fp32", "bf16", "bfp8_b", "bfp4_b", "bfp8", "bfp4"]
Fidelity = Literal["default", "lofi", "hifi2", "hifi3", "hifi4"]
FilePath = str | os.PathLike[str]

lib.collect_warnings()


def to_str(pointer: Any) -> str:
    return str(ffi.string(pointer).decode(errors="surrogateescape"))


def to_c_string(text: FilePath | None) -> Any:
    if text is None:
        return ffi.NULL
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise InvalidError(f"{text!r} has a null character")
    return ffi.new("char[]", encoded)


def to_c_numbers(numbers: Iterable[int]) -> Any:
    try:
        return ffi.new("uint32_t[]", list(map(operator.index, numbers)))
    except OverflowError as error:
        raise InvalidError(f"ids and scalars are from 0 to 2**32 - 1: {error}") from None


def to_floats(values: npt.ArrayLike) -> Array:
    """Row-major float32, without a copy if it is that already."""
    return np.asarray(values).astype(np.float32, order="C", casting="same_kind", copy=False)


def pointer_to(array: Array) -> Any:
    return ffi.from_buffer("float[]", array)


def constant(prefix: str, name: str) -> int:
    """The value of FT_TT_<prefix>_<NAME>. As on the command line, "bfp8" also means "bfp8_b"."""
    stem = f"FT_TT_{prefix}_"
    for spelling in (f"{name}", f"{name}_b"):
        if (value := getattr(lib, stem + spelling.upper(), None)) is not None:
            return int(value)
    choices = ", ".join(each.removeprefix(stem).lower() for each in dir(lib) if each.startswith(stem))
    raise InvalidError(f"{name!r} is not one of {choices}")


def name_of(enumeration: str, prefix: str, value: int) -> str:
    """The reverse of constant()."""
    return str(ffi.string(ffi.cast(enumeration, value))).removeprefix(f"FT_TT_{prefix}_").lower()


def struct(name: str, /, **fields: Any) -> Any:
    """A new ft_tt_<name> with its size set. The caller keeps alive whatever the fields point to."""
    try:
        return ffi.new(f"ft_tt_{name}*", {"size": ffi.sizeof(f"ft_tt_{name}"), **fields})
    except OverflowError as error:
        raise InvalidError(f"a number is out of range: {error}") from None


def fields_of(value: Any) -> SimpleNamespace:
    """A copy of a C struct's numbers, text and coordinates."""
    copy = SimpleNamespace()
    for name, field in ffi.typeof(value).fields:
        member = getattr(value, name)
        if field.type.kind == "struct":
            setattr(copy, name, tuple(vars(fields_of(member)).values()))
        elif field.type.kind != "primitive":
            if field.type.item.cname == "char":
                setattr(copy, name, to_str(member))
        elif name not in ("size", "reserved"):
            setattr(copy, name, member)
    return copy


def _issue_warnings(latest: Any) -> None:
    messages = []
    warning = latest
    while warning:
        messages.append(to_str(warning.message) if warning.message else "a warning was lost for lack of memory")
        warning = warning.earlier
    lib.free_warnings(latest)
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    for message in reversed(messages):
        warnings.warn(message, LibraryWarning, stacklevel=level)


def call(function: Callable[..., int], *arguments: Any) -> int:
    """Calls a C function that fails with a negative status. cffi releases the interpreter's lock meanwhile."""
    try:
        status = function(*arguments)
    except OverflowError as error:
        raise InvalidError(f"a number is out of range: {error}") from None
    finally:
        del arguments  # A traceback keeps this frame, which must not keep the device open.
    message = to_str(lib.ft_tt_last_error()) if status < 0 else ""
    if latest := lib.take_warnings():
        _issue_warnings(latest)
    if status < 0:
        raise error_for(status, message)
    return status


class _Raised(threading.local):
    exception: BaseException | None = None


_raised = _Raised()


def _keep_exception(_kind: type, exception: BaseException, _traceback: TracebackType | None) -> None:
    _raised.exception = exception


def _forward(user: Any, *arguments: Any) -> int:
    ffi.from_handle(user)(*arguments)
    return 0


# Each callback's `user` is a handle to a Python function. If that raises, or Ctrl-C does, the C call ends.
for _name in ("on_progress", "on_rows", "on_model"):
    ffi.def_extern(name=_name, error=1, onerror=_keep_exception)(_forward)


def raise_from_callback() -> None:
    """For the `finally` of a call with callbacks: raises what one of them raised."""
    exception, _raised.exception = _raised.exception, None
    if exception is not None:
        raise exception from None
