"""The numbers in a tile program that are not known until it runs."""

import operator
from dataclasses import dataclass, field
from typing import Any

from ._native import lib
from .errors import InvalidError

Term = tuple[str, int]  # ("base", 0), ("member", 0), ("loop", its depth) or ("scalar", its number).


@dataclass(frozen=True, eq=False)
class Index:
    """A constant, plus multiples of `member`, of loops' indices and of scalars: `fttt.member * 128 + i * 32`."""

    terms: dict[Term, int] = field(default_factory=dict)

    @staticmethod
    def of(value: "Index | int") -> "Index":
        return value if isinstance(value, Index) else Index({("base", 0): operator.index(value)})

    def __add__(self, other: "Index | int") -> "Index":
        right = Index.of(other).terms
        return Index({term: self.terms.get(term, 0) + right.get(term, 0) for term in self.terms | right})

    def __mul__(self, factor: int) -> "Index":
        return Index({term: multiple * operator.index(factor) for term, multiple in self.terms.items()})

    def __sub__(self, other: "Index | int") -> "Index":
        return self + Index.of(other) * -1

    def __rsub__(self, other: int) -> "Index":
        return self * -1 + other

    __radd__ = __add__
    __rmul__ = __mul__

    def __eq__(self, other: object) -> bool:
        raise TypeError("an Index has no value until the program runs; to choose members, use on_members()")

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return self == 0

    def _multiples(self, kind: str, count: int) -> list[int]:
        return [self.terms.get((kind, number), 0) for number in range(count)]

    def _has_scalars(self) -> bool:
        return any(self._multiples("scalar", lib.FT_TT_PTO_MAX_SCALARS))

    def _fixed_part(self) -> dict[str, Any]:
        (base,), (per_member,) = self._multiples("base", 1), self._multiples("member", 1)
        return {
            "base": base,
            "per_member": per_member,
            "per_loop": self._multiples("loop", lib.FT_TT_PTO_MAX_LOOP_DEPTH),
        }

    def _offset(self) -> dict[str, Any]:
        """As an ft_tt_pto_offset."""
        if self._has_scalars():
            raise InvalidError("a subview's first cell cannot depend on a scalar")
        return self._fixed_part()

    def _index(self) -> dict[str, Any]:
        """As an ft_tt_pto_index."""
        return {"offset": self._fixed_part(), "per_scalar": self._multiples("scalar", lib.FT_TT_PTO_MAX_SCALARS)}


@dataclass(frozen=True, eq=False)
class Scalar(Index):
    """A number that each launch gives."""

    number: int = 0


member = Index({("member", 0): 1})
"""Which of the program's cores this is, from 0."""
