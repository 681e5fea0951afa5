"""Graphs: many operations that run on the card as one launch. <fttt/graph.h> has each node's formula."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from ._calls import Fidelity, Format, call, constant, struct, to_c_numbers
from ._handles import Child, DeviceHandle
from ._native import ffi, lib
from .errors import InvalidError
from .plans import Group, Parameter, Plan, plan_options
from .programs import Program
from .tensors import OnCard, Shape
from .weights import Weight


@dataclass(frozen=True)
class Value:
    """A matrix, a cache or an array of scalars within one graph."""

    _graph: object = field(repr=False)
    number: int
    shape: Shape


Source = Value | OnCard
"""A tensor, weight or cache that is given to a node is used by every launch."""


class Graph(Child):
    """Nodes run in the order in which they were added. `into` names a tensor that keeps a node's result."""

    def __init__(self, device: DeviceHandle) -> None:
        super().__init__(device, "graph", lambda out: call(lib.ft_tt_graph_create, device._c, out))
        self._identity = object()
        self._parameters: list[Parameter] = []

    def input(self, rows: int, columns: int, format: Format = "fp32") -> Value:
        """Declares the plan's next operand, which each launch gives."""
        value = self._make((rows, columns), lib.ft_tt_graph_input, rows, columns, constant("FORMAT", format))
        self._parameters.append(Parameter(value.shape))
        return value

    def output(self, source: Source, format: Format = "fp32") -> None:
        """Declares the plan's next operand, to which each launch writes `source`."""
        value = self._value(source)
        call(lib.ft_tt_graph_output, self._c, value.number, constant("FORMAT", format))
        self._parameters.append(Parameter(value.shape, reads=False, writes=True))

    def scalars(self, count: int) -> Value:
        """Declares the plan's next `count` scalars, such as a token id or a length for each row."""
        return self._make((count, 1), lib.ft_tt_graph_scalars, count)

    def view(self, matrix: Source, row: int, column: int, rows: int, columns: int) -> Value:
        """Part of a matrix, cut at multiples of 32, with no copy."""
        return self._make((rows, columns), lib.ft_tt_graph_view, self._value(matrix).number, row, column, rows, columns)

    def matmul(
        self,
        x: Source,
        weight: Weight,
        addend: Source | None = None,
        *,
        relu: bool = False,
        fidelity: Fidelity = "default",
        into: Source | None = None,
    ) -> Value:
        """x @ weight.T + addend, where the addend has the result's shape or one row."""
        a, b = self._value(x), self._value(weight)
        numbers = {"relu": relu, "fidelity": constant("FIDELITY", fidelity)}
        return self._node("matmul", (a.shape[0], b.shape[1]), numbers, a=a, b=b, c=addend, into=into)

    def copy(self, x: Source, into: Source | None = None) -> Value:
        return self._like("copy", x, {}, into=into)

    def add(self, a: Source, b: Source, *, into: Source | None = None) -> Value:
        """Here and in the next two, b has a's shape or one row."""
        return self._like("add", a, {}, b=b, into=into)

    def multiply(self, a: Source, b: Source, *, into: Source | None = None) -> Value:
        return self._like("multiply", a, {}, b=b, into=into)

    def swiglu(self, gate: Source, up: Source, *, into: Source | None = None) -> Value:
        return self._like("swiglu", gate, {}, b=up, into=into)

    def rms_norm(
        self,
        x: Source,
        gain: Source | None,
        epsilon: float,
        *,
        width: int = 0,
        count: int = 0,
        into: Source | None = None,
    ) -> Value:
        """Of each row, or of each run of `width` columns, of which `count` are not padding."""
        return self._like("rms_norm", x, {"epsilon": epsilon, "width": width, "count": count}, b=gain, into=into)

    def rotate(
        self, x: Source, angles: Source, pairing: Literal["neighbours", "halves"], *, into: Source | None = None
    ) -> Value:
        """Rotary embedding. `angles` is one head wide, with each pair's cosine and sine in that pair's columns."""
        return self._like("rotate", x, {"pairing": constant("PAIRING", pairing)}, b=angles, into=into)

    def regroup(self, x: Source, width: int, new_width: int, *, into: Source | None = None) -> Value:
        """Cuts each run of `width` columns short, or pads it with zeros."""
        a = self._value(x)
        shape = a.shape[0], a.shape[1] // max(width, 1) * new_width
        return self._node("regroup", shape, {"width": width, "count": new_width}, a=a, into=into)

    def pick_rows(self, table: Source, rows: Value, *, into: Source | None = None) -> Value:
        """The rows of a matrix or an embedding that the scalars `rows` name."""
        a = self._value(table)
        columns = table.inputs if isinstance(table, Weight) else a.shape[1]
        return self._node("pick_rows", (self._value(rows).shape[0], columns), {}, a=a, b=rows, into=into)

    def arg_max(self, x: Source, *, into: Source | None = None) -> Value:
        a = self._value(x)
        return self._node("arg_max", (a.shape[0], 1), {}, a=a, into=into)

    def append(self, keys: Source, values: Source, cache: Source, slots: Value, lengths: Value) -> None:
        """Writes row r to position lengths[r] - 1 of slot slots[r]."""
        self._like("append", keys, {}, b=values, cache=cache, slots=slots, lengths=lengths)

    def attention(
        self,
        queries: Source,
        cache: Source,
        slots: Value,
        lengths: Value,
        scale: float,
        *,
        mask: Source | None = None,
        into: Source | None = None,
    ) -> Value:
        """Row r attends to the first lengths[r] positions of slot slots[r]."""
        numbers = {"scale": scale}
        return self._like("attention", queries, numbers, c=mask, cache=cache, slots=slots, lengths=lengths, into=into)

    def program(
        self,
        program: Program,
        *inputs: Source,
        cores: int = 1,
        scalars: Value | None = None,
        fidelity: Fidelity = "default",
    ) -> Any:
        """A node of your own. As Plan.run(), it takes the tensors that the program loads, and returns its results."""
        parameters = program._parameters
        if len(inputs) != (wanted := sum(not each.is_result for each in parameters)):
            raise InvalidError(f"the program takes {wanted} inputs, but {len(inputs)} were given")
        given = iter(inputs)
        tensors = to_c_numbers([0 if each.is_result else self._value(next(given)).number for each in parameters])
        numbers = {"program": program._c, "tensors": tensors, "tensor_count": len(tensors), "count": cores}
        self._node("program", (0, 0), numbers | {"fidelity": constant("FIDELITY", fidelity)}, b=scalars)
        results = [Value(self._identity, tensors[i], each.shape) for i, each in enumerate(parameters) if each.is_result]
        return results[0] if len(results) == 1 else tuple(results)

    def plan(self, *, fidelity: Fidelity = "default", group: Group | None = None) -> Plan:
        """Compiles the graph. The plan's operands are the inputs and outputs, in the order of their declaration."""
        parameters, options = list(self._parameters), plan_options(fidelity, group)
        return Plan(self._device, parameters, lambda out: call(lib.ft_tt_plan_graph, self._c, options, out))

    def _make(self, shape: Shape, function: Callable[..., int], *arguments: Any) -> Value:
        out = ffi.new("ft_tt_value*")
        call(function, self._c, *arguments, out)
        return Value(self._identity, out[0], shape)

    def _value(self, source: Source) -> Value:
        if isinstance(source, OnCard):
            return self._make((source._info.rows, source._info.columns), lib.ft_tt_graph_bind, *source._operand())
        if not isinstance(source, Value) or source._graph is not self._identity:
            raise InvalidError(
                f"a node takes this graph's values and tensors on the card, not this {type(source).__name__}"
            )
        return source

    def _node(self, kind: str, shape: Shape, numbers: dict[str, Any], **sources: Source | None) -> Value:
        values = {role: self._value(source).number for role, source in sources.items() if source is not None}
        return self._make(shape, lib.ft_tt_graph_add, struct("node", kind=constant("NODE", kind), **numbers, **values))

    def _like(self, kind: str, first: Source, numbers: dict[str, Any], **sources: Source | None) -> Value:
        """A node whose result has the shape of its first operand."""
        a = self._value(first)
        return self._node(kind, a.shape, numbers, a=a, **sources)
