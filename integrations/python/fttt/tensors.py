"""Dense tensors and caches in card DRAM."""

from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from ._calls import Array, call, name_of, pointer_to, struct, to_floats
from ._handles import Child, DeviceHandle
from ._native import lib
from .errors import InvalidError

Shape = tuple[int, int]


def require_shape(what: str, array: Array, shape: Shape) -> Array:
    """The library only counts elements, so it would take a transposed array. A single row may be a vector."""
    if array.shape != shape and (1, *array.shape) != shape:
        raise InvalidError(f"{what} has the shape {array.shape}, but it must be {shape}")
    return array


class OnCard(Child):
    """Anything in card DRAM. `format` is such as "bf16", and `bytes` is its size there."""

    def __init__(self, device: DeviceHandle, fill: Callable[[Any], object]) -> None:
        super().__init__(device, "tensor", fill)
        self._info = self._query(lib.ft_tt_tensor_get_info, "tensor_info")
        self.format = name_of("ft_tt_tensor_format", "FORMAT", self._info.format)
        self.bytes: int = self._info.bytes

    def _operand(self) -> tuple[Any, int]:
        """The C tensor, and which of its experts is meant."""
        return self._c, 0


class Tensor(OnCard):
    """A dense matrix that stays on the card between launches."""

    @property
    def shape(self) -> Shape:
        return self._info.rows, self._info.columns

    def write(self, values: npt.ArrayLike) -> None:
        array = require_shape("the array", to_floats(values), self.shape)
        call(lib.watched_tensor_write, self._device._watched(), self._c, pointer_to(array), array.size)

    def read(self) -> Array:
        array = np.empty(self.shape, np.float32)
        call(lib.watched_tensor_read, self._device._watched(), self._c, pointer_to(array), array.size)
        return array


class Cache(OnCard):
    """Keys and values for a graph's append and attention nodes."""

    def __init__(self, device: DeviceHandle, slots: int, heads: int, head_size: int, context: int) -> None:
        options = struct("cache_options", slots=slots, heads=heads, head_size=head_size, context=context)
        super().__init__(device, lambda out: call(lib.ft_tt_cache_create, device._c, options, out))
        self._width = heads * head_size

    def read(self, slot: int, first: int, count: int) -> tuple[Array, Array]:
        """The keys and the values of `count` positions, each as [count, heads * head_size]."""
        keys, values = np.empty((2, count, self._width), np.float32)
        self._transfer(lib.watched_cache_read, slot, first, keys, values)
        return keys, values

    def write(self, slot: int, first: int, keys: npt.ArrayLike, values: npt.ArrayLike) -> None:
        key_rows = np.atleast_2d(to_floats(keys))
        shape = (len(key_rows), self._width)
        require_shape("keys", key_rows, shape)
        self._transfer(
            lib.watched_cache_write, slot, first, key_rows, require_shape("values", to_floats(values), shape)
        )

    def _transfer(self, function: Callable[..., int], slot: int, first: int, keys: Array, values: Array) -> None:
        arrays = pointer_to(keys), pointer_to(values)
        call(function, self._device._watched(), self._c, slot, first, len(keys), *arrays, keys.size)
