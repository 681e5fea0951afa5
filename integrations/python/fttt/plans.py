"""Plans, which are made once, and launches, which run them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from ._calls import Array, Fidelity, call, constant, pointer_to, struct, to_c_numbers, to_floats, to_str
from ._handles import Child, DeviceHandle, Queued
from ._native import ffi, lib
from .errors import InvalidError, TimeoutError
from .tensors import OnCard, Shape, require_shape
from .traces import Trace

Operand = npt.ArrayLike | OnCard
DEFAULT_TIMEOUT = float(lib.FT_TT_DEFAULT_TIMEOUT_MS) / 1000


@dataclass(frozen=True)
class Group:
    """A box of cores, in place of those that the planner would choose. ft_tt_plan_options has the rules."""

    rows: int
    columns: int
    origin: tuple[int, int] = (0, 0)
    leader: int | None = None
    sharing: Literal["default", "multicast", "read"] = "default"


def plan_options(fidelity: Fidelity, group: Group | None) -> Any:
    options = struct("plan_options", fidelity=constant("FIDELITY", fidelity))
    if group is not None:
        options.group_rows, options.group_columns, options.origin = group.rows, group.columns, group.origin
        options.has_leader, options.leader = group.leader is not None, group.leader or 0
        options.sharing = constant("SHARING", group.sharing)
    return options


@dataclass
class Parameter:
    """What a plan does with one of its operands. A weight's shape is (K, N)."""

    shape: Shape
    reads: bool = True
    writes: bool = False
    is_weight: bool = False

    @property
    def is_result(self) -> bool:
        return self.writes and not self.reads


def with_results(parameters: Sequence[Parameter], inputs: Sequence[Operand]) -> tuple[list[Operand], Any]:
    """All the operands, with new arrays for the results; and those results as Plan.run() returns them."""
    wanted = sum(not each.is_result for each in parameters)
    if len(inputs) != wanted:
        raise InvalidError(f"it takes {wanted} inputs, but {len(inputs)} were given")
    results = [np.zeros(each.shape, np.float32) for each in parameters if each.is_result]
    next_input, next_result = iter(inputs), iter(results)
    operands = [next(next_result) if each.is_result else next(next_input) for each in parameters]
    return operands, results[0] if len(results) == 1 else tuple(results)


def _host_array(what: str, parameter: Parameter, operand: npt.ArrayLike) -> Array:
    if parameter.is_weight:
        return to_floats(require_shape(what, to_floats(operand), parameter.shape[::-1]).T)
    if not parameter.writes:
        return require_shape(what, to_floats(operand), parameter.shape)
    if not (isinstance(operand, np.ndarray) and operand.dtype == np.float32 and operand.flags.carray):
        raise InvalidError(f"{what} is written, so it must be a writable, C-contiguous float32 array")
    return require_shape(what, operand, parameter.shape)


@contextmanager
def c_operands(parameters: Sequence[Parameter], operands: Sequence[Operand]) -> Iterator[tuple[Any, list[Array]]]:
    """The ft_tt_operand array, and the host's arrays that will be written."""
    if len(operands) != len(parameters):
        raise InvalidError(f"it takes {len(parameters)} operands, but {len(operands)} were given")
    records = ffi.new("ft_tt_operand[]", len(operands))
    kept: list[Any] = []
    written = []
    try:
        for index, (record, parameter, operand) in enumerate(zip(records, parameters, operands, strict=True)):
            if isinstance(operand, OnCard):
                kept.append(operand._operand())
                record.tensor, record.expert = kept[-1]
                continue
            array = _host_array(f"operand {index}", parameter, operand)
            kept.append(array)
            record.count, record.host_format = array.size, lib.FT_TT_FORMAT_FP32
            if parameter.writes:
                record.output = pointer_to(array)
                written.append(array)
            else:
                record.input = pointer_to(array)
        yield records, written
    finally:
        kept.clear()


class Launch:
    """A launch that has been queued. Launches on one device complete in order."""

    def __init__(self, device: DeviceHandle, ticket: int) -> None:
        self._device, self._ticket = device, ticket

    def wait(self, timeout: float = DEFAULT_TIMEOUT) -> None:
        """Waits, and fills in the outputs. After a TimeoutError it is still queued: wait again, or abort."""
        self._device._wait(self._ticket, math.ceil(min(max(timeout * 1000, 0), 2**32 - 1)))

    def done(self) -> bool:
        """Polls without blocking. Once it is true, the outputs are filled in."""
        try:
            self.wait(0)
        except TimeoutError:
            return False
        return True


class Plan(Child):
    """A compiled matmul, graph or tile program."""

    def __init__(self, device: DeviceHandle, parameters: list[Parameter], fill: Callable[[Any], object]) -> None:
        super().__init__(device, "plan", fill)
        self._parameters = parameters

    @property
    def info(self) -> SimpleNamespace:
        """The fields of ft_tt_plan_info."""
        return self._query(lib.ft_tt_plan_get_info, "plan_info")

    def explain(self) -> str:
        out = ffi.new("char**")
        call(lib.ft_tt_plan_explain, self._c, out)
        return to_str(out[0])

    def run(self, *inputs: Operand, scalars: Iterable[int] = (), timeout: float = DEFAULT_TIMEOUT) -> Any:
        """Launches and waits. It takes the operands that are read, and returns those that are only written:
        one array, or else a tuple of them. A timeout aborts the device's launches."""
        operands, results = with_results(self._parameters, inputs)
        try:
            self.launch(*operands, scalars=scalars).wait(timeout)
        except (TimeoutError, KeyboardInterrupt):
            self._device.abort()
            raise
        return results

    def launch(self, *operands: Operand, scalars: Iterable[int] = ()) -> Launch:
        """Queues a launch without waiting. It takes every operand in order, the outputs too."""
        device, numbers = self._device, to_c_numbers(scalars)
        with c_operands(self._parameters, operands) as (records, written):
            queued = Queued(written)
            device._queued.add(queued)  # First, since Ctrl-C can raise just after the call.
            try:
                arguments = records, len(records), numbers, len(numbers), queued.ticket
                call(lib.watched_launch_with_scalars, device._watched(), self._c, *arguments)
            finally:
                if queued.ticket[0] == 0 or not written:
                    device._queued.discard(queued)
        return Launch(device, queued.ticket[0])

    def trace(self, *inputs: Operand, scalars: Iterable[int] = ()) -> tuple[Any, Trace]:
        """What run() returns, and a record of where each core's time went."""
        operands, results = with_results(self._parameters, inputs)
        numbers = to_c_numbers(scalars)
        with c_operands(self._parameters, operands) as (records, _):
            traced, arguments = lib.watched_launch_traced_with_scalars, (records, len(records), numbers, len(numbers))
            return results, Trace(lambda out: call(traced, self._device._watched(), self._c, *arguments, out))
