"""Weights in card DRAM, and multiplying by them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from ._calls import (
    Array,
    Fidelity,
    Format,
    call,
    constant,
    pointer_to,
    raise_from_callback,
    struct,
    to_c_string,
    to_floats,
)
from ._handles import DeviceHandle
from ._native import ffi, lib
from .errors import DeviceError, InvalidError
from .plans import Group, Parameter, Plan, plan_options
from .tensors import OnCard, Tensor

KEPT_PLANS = 8


class Weight(OnCard):
    """A matrix of N outputs by K inputs, as in a checkpoint; or a stack of `experts` such matrices."""

    def __init__(self, device: DeviceHandle, fill: Callable[[Any], object]) -> None:
        super().__init__(device, fill)
        self.inputs: int = self._info.rows
        self.outputs: int = self._info.columns
        self.experts: int = self._info.experts
        self._expert = 0
        self._plans: dict[tuple[object, ...], Plan] = {}

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.outputs, self.inputs) if self.experts == 1 else (self.experts, self.outputs, self.inputs)

    def _operand(self) -> tuple[Any, int]:
        if self.experts != 1:
            raise InvalidError(f"this weight is a stack of {self.experts}; choose one with expert()")
        return self._c, self._expert

    def expert(self, index: int) -> "Weight":
        """One matrix of the stack, with no copy."""
        if not 0 <= index < self.experts:
            raise InvalidError(f"there is no expert {index}: the weight has {self.experts}")
        one = object.__new__(Weight)
        vars(one).update(vars(self), experts=1, _expert=self._expert + index, _pointer=self._c)
        self._device._children.add(one)
        return one

    def read(self, first: int = 0, count: int | None = None) -> Array:
        """Rows of [experts * N, K], as the card holds them after rounding. By default, all from `first` on."""
        rows = self.experts * self.outputs
        count = rows - first if count is None else count
        if not 0 <= first <= first + count <= rows:
            raise InvalidError(f"rows {first} to {first + count - 1} are not all among the weight's {rows}")
        array = np.empty((count, self.inputs), np.float32)
        arguments = self._expert * self.outputs + first, count, pointer_to(array), array.size
        call(lib.watched_weight_read_rows, self._device._watched(), self._c, *arguments)
        return array

    def plan(
        self,
        rows: int,
        *,
        bias: bool = False,
        accumulate: bool = False,
        relu: bool = False,
        bf16_output: bool = False,
        fidelity: Fidelity = "default",
        group: Group | None = None,
    ) -> Plan:
        """A matmul by any weight of this shape and format. Its operands are x, the weight, y and any addend."""
        parameters = [
            Parameter((rows, self.inputs)),
            Parameter((self.inputs, self.outputs), is_weight=True),
            Parameter((rows, self.outputs), reads=False, writes=True),
        ]
        if bias or accumulate:
            parameters.append(Parameter((rows if accumulate else 1, self.outputs)))
        what = struct("matmul_options", bias=bias, accumulate=accumulate, relu=relu, bf16_output=bf16_output)
        where = plan_options(fidelity, group)
        return Plan(self._device, parameters, lambda out: call(lib.ft_tt_plan_matmul, self._c, rows, what, where, out))

    def matmul(
        self,
        x: npt.ArrayLike | Tensor,
        *,
        bias: npt.ArrayLike | Tensor | None = None,
        relu: bool = False,
        fidelity: Fidelity = "default",
    ) -> Array:
        """x @ w.T + bias. x is [M, K], or has any other leading axes or none, which the result keeps."""
        shape = np.shape(x) if not isinstance(x, Tensor) else x.shape
        if shape[-1:] != (self.inputs,):
            raise InvalidError(f"x has the shape {shape}, but its last axis must be the weight's {self.inputs} inputs")
        matrix = x if isinstance(x, Tensor) else to_floats(x).reshape(-1, self.inputs)
        rows = matrix.shape[0]
        key = rows, bias is None, relu, fidelity
        plan = self._plans.pop(key, None) or self.plan(rows, bias=bias is not None, relu=relu, fidelity=fidelity)
        self._plans[key] = plan
        for oldest in list(self._plans)[:-KEPT_PLANS]:
            self._plans.pop(oldest, None)
        try:
            y: Array = plan.run(matrix, self) if bias is None else plan.run(matrix, self, bias)
        except DeviceError:
            self._plans.clear()  # A core is lost, and new plans will avoid it.
            raise
        return y.reshape(*shape[:-1], self.outputs)

    def close(self) -> None:
        self._plans = {}
        super().close()


def upload(device: DeviceHandle, values: npt.ArrayLike, format: Format, name: str | None) -> Weight:
    array = np.asarray(values)
    if array.ndim not in (2, 3) or array.size == 0:
        raise InvalidError(f"a weight is [N, K] or [experts, N, K], but this has the shape {array.shape}")
    if format == "fp32":
        raise InvalidError("a weight's format is bf16, bfp8_b or bfp4_b; the card cannot multiply by fp32")
    *experts, outputs, inputs = array.shape
    rows = array.reshape(-1, inputs)

    def give_rows(first: int, count: int, out: Any) -> None:
        piece = to_floats(rows[first : first + count])
        ffi.memmove(out, piece, piece.nbytes)

    c_name, user = to_c_string(name), ffi.new_handle(give_rows)
    options = struct("weight_options", format=constant("FORMAT", format), inputs=inputs, outputs=outputs, name=c_name)
    options.experts = experts[0] if experts else 1
    try:
        create = lib.ft_tt_weight_create_from_rows
        return Weight(device, lambda out: call(create, device._c, options, lib.on_rows, user, out))
    finally:
        raise_from_callback()
