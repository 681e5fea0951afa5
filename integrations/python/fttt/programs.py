"""Tile programs. The operations have the names and rules that the manual's page on tile programs gives."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ._calls import Format, call, constant, struct, to_c_numbers, to_str
from ._handles import Handle
from ._native import ffi, lib
from .errors import InvalidError
from .indices import Index, Scalar
from .plans import Operand, Parameter, c_operands, with_results

Layout = Literal["row_major", "m32", "m16", "n8"]
LAYOUTS = ("row_major", "m32", "m16", "n8")
COMPARISONS = ("eq", "ne", "lt", "gt", "le", "ge")
WITH_SCALAR = ("tadds", "tsubs", "tmuls", "tdivs", "tmaxs", "tmins", "tcmps", "tsels", "texpands")
LARGEST_SIZE_CODE = 10


@dataclass(frozen=True, eq=False)
class Block:
    """One of a program's tensors, or part of one."""

    _program: "Program" = field(repr=False)
    tensor: int
    rows: int
    columns: int
    row: Index = Index()
    column: Index = Index()

    def block(self, row: Index | int, column: Index | int, rows: int, columns: int) -> "Block":
        return replace(self, row=self.row + row, column=self.column + column, rows=rows, columns=columns)


@dataclass(frozen=True, eq=False)
class Tile:
    """A program's name for a small matrix in a core's own memory."""

    _program: "Program" = field(repr=False)
    _loops: tuple[object, ...] = field(repr=False)  # Those in which it was named.
    name: int
    first_cell: Index = Index()
    size_code: int | None = None

    def subview(self, first_cell: Index | int, size_code: int) -> "Tile":
        """The run of 128 << (size_code - 1) bytes that starts at a 128-byte cell."""
        return replace(self, first_cell=self.first_cell + first_cell, size_code=size_code)

    def all(self) -> "Tile":
        """All of a product, as the subview through which a vector operation can read it."""
        return self.subview(0, LARGEST_SIZE_CODE)


def _one_of(name: str, choices: tuple[str, ...]) -> int:
    if name not in choices:
        raise InvalidError(f"{name!r} is not one of {', '.join(choices)}")
    return constant("PTO", name)


class Program(Handle):
    """Records operations on tiles. It needs no device until Device.plan() or Graph.program() takes it."""

    def __init__(self, rules: Literal["none", "a2a3"] = "none") -> None:
        super().__init__(
            "pto_program", lambda out: call(lib.ft_tt_pto_program_create, constant("PTO_RULES", rules), out)
        )
        self._parameters: list[Parameter] = []
        self._loops: tuple[object, ...] = ()

    def tensor(self, rows: int, columns: int, format: Format = "fp32") -> Block:
        """Declares the next operand. If the program only stores to it, it is a result."""
        index = self._make(lib.ft_tt_pto_declare_tensor, rows, columns, constant("FORMAT", format))
        self._parameters.append(Parameter((rows, columns), reads=False))
        return Block(self, index, rows, columns)

    def weight(self, inputs: int, outputs: int, format: Format) -> Block:
        """Declares the next operand, a weight. Within the program its rows are inputs, and its columns outputs."""
        index = self._make(lib.ft_tt_pto_declare_weight, inputs, outputs, constant("FORMAT", format))
        self._parameters.append(Parameter((inputs, outputs), is_weight=True))
        return Block(self, index, inputs, outputs)

    def scalar(self, least: int, most: int) -> Scalar:
        number = self._make(lib.ft_tt_pto_declare_scalar, least, most)
        return Scalar({("scalar", number): 1}, number)

    def new_tile(self) -> Tile:
        """A name with no value yet, to give as `into`."""
        return Tile(self, self._loops, self._make(lib.ft_tt_pto_new_tile))

    @contextmanager
    def repeat(self, count: int | Scalar) -> Iterator[Index]:
        """The block is recorded once, and runs `count` times. To carry a value round, pass its tile as `into`."""
        if isinstance(count, Scalar):
            call(lib.ft_tt_pto_begin_scalar_loop, self._c, count.number, ffi.NULL)
        else:
            call(lib.ft_tt_pto_begin_loop, self._c, count, ffi.NULL)
        outer = self._loops
        self._loops = (*outer, object())
        yield Index({("loop", len(outer)): 1})
        self._loops = outer
        call(lib.ft_tt_pto_end, self._c)

    @contextmanager
    def on_members(self, first: int, count: int = 1) -> Iterator[None]:
        """The block runs only on those cores."""
        call(lib.ft_tt_pto_begin_members, self._c, first, count)
        yield
        call(lib.ft_tt_pto_end, self._c)

    def tload(self, block: Block, layout: Layout = "row_major", *, into: Tile | None = None) -> Tile:
        code = _one_of(layout, LAYOUTS)
        self._parameter_of(block).reads = True
        if moving := self._moving_transfer("tload", block, layout=code):
            return self._write(into, lib.ft_tt_pto_apply, moving)
        return self._write(into, lib.ft_tt_pto_tload, self._fixed_block(block), code)

    def tstore(self, block: Block, tile: Tile) -> None:
        self._parameter_of(block).writes = True
        if moving := self._moving_transfer("tstore", block, sources=[self._source(tile)]):
            call(lib.ft_tt_pto_apply, self._c, moving, 0, ffi.NULL)
        else:
            call(lib.ft_tt_pto_tstore, self._c, self._fixed_block(block), [self._source(tile)])

    def tmov(self, tile: Tile, *, into: Tile | None = None) -> Tile:
        return self._write(into, lib.ft_tt_pto_tmov, [self._source(tile)])

    def tmatmul(
        self,
        a: Tile,
        b: Tile,
        *,
        add: Tile | None = None,
        bias: Tile | None = None,
        relu: bool = False,
        to_bf16: bool = False,
        gemv: bool = False,
        into: Tile | None = None,
    ) -> Tile:
        """a b, plus `add` (TMATMUL_ACC) or a row `bias` (TMATMUL_BIAS). With `gemv`, their TGEMV forms."""
        given = {"a": a, "b": b, "c": add, "bias": bias}
        sources = {role: self._source(tile) for role, tile in given.items() if tile is not None}
        post = {"relu": relu, "pre_quant": lib.FT_TT_PTO_TO_BF16 if to_bf16 else 0}
        return self._write(into, lib.ft_tt_pto_multiply, struct("pto_product", gemv=gemv, post=post, **sources))

    def apply(
        self,
        opcode: str,
        *sources: Tile,
        number: float | None = None,
        value: Index | int | None = None,
        second_value: Index | int = 0,
        dtype: Literal["fp32", "bf16", "s32", "u32"] | None = None,
        comparison: Literal["eq", "ne", "lt", "gt", "le", "ge"] = "eq",
        rows: int = 0,
        columns: int = 0,
        room: tuple[int, int] = (0, 0),
        into: Tile | None = None,
    ) -> Tile:
        """A vector operation, such as apply("tmuls", x, number=0.5).

        A scalar operand is `number`, or for integers a `value` that may vary. `value` and `second_value` are also the
        two values of TEXTRACT, TCI and TTRI. `man libfttt-pto` has each operation's operands.
        """
        if opcode.lower() in WITH_SCALAR and number is None and value is None:
            raise InvalidError(f"{opcode} needs its scalar operand as a keyword, as in number=2.0")
        opcodes = ffi.typeof("ft_tt_pto_opcode").relements
        names = tuple(
            name.removeprefix("FT_TT_PTO_").lower() for name, code in opcodes.items() if code < lib.FT_TT_PTO_TLOAD
        )
        operation = struct(
            "pto_operation",
            opcode=_one_of(opcode.lower(), names),
            sources=[self._source(tile) for tile in sources],
            number=0 if number is None else number,
            values=[Index.of(0 if value is None else value)._index(), Index.of(second_value)._index()],
            dtype=constant("PTO_DTYPE", dtype) if dtype else 0,
            comparison=_one_of(comparison, COMPARISONS),
            rows=rows,
            columns=columns,
        )
        operation.room_rows, operation.room_columns = room
        return self._write(into, lib.ft_tt_pto_apply, operation)

    def check(self, cores: int = 1) -> None:
        """Raises what planning would for a program that breaks a rule of PTO."""
        call(lib.ft_tt_pto_check, self._c, cores)

    def interpret(self, *inputs: Operand, cores: int = 1, scalars: Iterable[int] = ()) -> Any:
        """As Plan.run(), but on the host and in PTO's own arithmetic. A weight may be an [N, K] array."""
        operands, results = with_results(self._parameters, inputs)
        numbers = to_c_numbers(scalars)
        with c_operands(self._parameters, operands) as (records, _):
            call(lib.ft_tt_pto_interpret_with_scalars, self._c, cores, records, len(records), numbers, len(numbers))
        return results

    def __str__(self) -> str:
        """A listing, with the numbers by which errors name operations."""
        out = ffi.new("char**")
        call(lib.ft_tt_pto_listing, self._c, out)
        return to_str(out[0])

    def _make(self, function: Callable[..., int], *arguments: Any) -> int:
        out = ffi.new("uint32_t*")
        call(function, self._c, *arguments, out)
        return int(out[0])

    def _write(self, into: Tile | None, function: Callable[..., int], *arguments: Any) -> Tile:
        if into is not None and self._source(into)["subview"]:
            raise InvalidError("`into` must be a whole tile, not a subview")
        name = self._make(function, *arguments, into.name if into else 0)
        return into or Tile(self, self._loops, name)

    def _source(self, tile: Tile) -> dict[str, Any]:
        if not isinstance(tile, Tile) or tile._program is not self:
            raise InvalidError(f"{tile!r} is not a tile of this program")
        if tile._loops != self._loops[: len(tile._loops)]:
            raise InvalidError(
                f"tile {tile.name} was named inside a loop that has ended. Assigning to a variable does not carry a "
                "value round a loop: make the tile before the loop, and pass it as `into`"
            )
        subview = tile.size_code is not None
        return {
            "tile": tile.name,
            "subview": subview,
            "size_code": tile.size_code or 0,
            "cell": tile.first_cell._offset(),
        }

    def _parameter_of(self, block: Block) -> Parameter:
        if not isinstance(block, Block) or block._program is not self:
            raise InvalidError(f"{block!r} is not a tensor of this program")
        return self._parameters[block.tensor]

    @staticmethod
    def _fixed_block(block: Block) -> Any:
        place = {"row": block.row._offset(), "column": block.column._offset()}
        return [{"tensor": block.tensor, "rows": block.rows, "columns": block.columns, **place}]

    @staticmethod
    def _moving_transfer(opcode: str, block: Block, **fields: Any) -> Any:
        """None unless the block's place depends on scalars."""
        if not (block.row._has_scalars() or block.column._has_scalars()):
            return None
        fields |= {"tensor": block.tensor, "rows": block.rows, "columns": block.columns}
        values = [block.row._index(), block.column._index()]
        return struct("pto_operation", opcode=constant("PTO", opcode), values=values, **fields)
