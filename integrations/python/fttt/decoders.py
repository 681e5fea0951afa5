"""Running a language model: token ids go in, and logits or the likeliest next ids come out."""

import operator
from collections.abc import Container, Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from ._calls import Array, Fidelity, call, constant, pointer_to, struct, to_c_numbers
from ._handles import Child
from ._native import ffi, lib
from .errors import InvalidError
from .traces import Trace

NULL = ffi.NULL
Tokens = Iterable[int] | int | np.integer[Any]


class Decoder(Child):
    """A model with a cache for each of its sequences. An Error leaves them as they were before the call.

    Ctrl-C can also come just after a call has succeeded, so after that, ask length().
    """

    def __init__(
        self, model: Child, context: int, sequences: int, fidelity: Fidelity, prompt_fidelity: Fidelity
    ) -> None:
        options = struct("decoder_options", context=context, sequences=sequences)
        options.fidelity = constant("FIDELITY", fidelity)
        options.prompt_fidelity = constant("FIDELITY", prompt_fidelity)
        super().__init__(model._device, "decoder", lambda out: call(lib.ft_tt_decoder_open, model._c, options, out))
        self.info: SimpleNamespace = self._query(lib.ft_tt_decoder_get_info, "decoder_info")
        """The fields of ft_tt_decoder_info."""

    def feed(self, tokens: Tokens, sequence: int = 0) -> Array:
        """Adds tokens to a sequence. It returns the logits of the token that follows them: [vocabulary]."""
        logits = np.empty(self.info.vocabulary, np.float32)
        self._step(tokens, sequence, pointer_to(logits))
        return logits

    def next(self, tokens: Tokens, sequence: int = 0) -> int:
        """As feed(), but the card picks the likeliest id, and only that comes back."""
        return self._step(tokens, sequence, NULL)

    def feed_batch(self, tokens: Mapping[int, Tokens]) -> Array:
        """feed() for several sequences in one pass over the weights. A row for each, in the mapping's order."""
        logits = np.empty((len(tokens), self.info.vocabulary), np.float32)
        self._run(*_joined(tokens), len(tokens), logits=pointer_to(logits))
        return logits

    def next_batch(self, tokens: Mapping[int, Tokens]) -> list[int]:
        ids = ffi.new("uint32_t[]", len(tokens))
        self._run(*_joined(tokens), len(tokens), ids=ids)
        return list(ids)

    def score(self, tokens: Tokens, sequence: int = 0) -> Array:
        """As feed(), but with the logits after every token: [tokens, vocabulary]."""
        ids = _listed(tokens)
        logits = np.empty((len(ids), self.info.vocabulary), np.float32)
        wanted = ffi.new("uint8_t[]", [1] * len(ids))
        self._run(ids, operator.index(sequence), len(ids), logits=pointer_to(logits), wanted=wanted)
        return logits

    def trace(self, tokens: Tokens, sequence: int = 0) -> tuple[int, Trace]:
        """As next(), with a trace of the last launch."""
        ids = ffi.new("uint32_t[]", 1)
        trace = Trace(lambda out: self._run(_listed(tokens), operator.index(sequence), 1, ids=ids, trace=out))
        return ids[0], trace

    def generate(
        self, prompt: Tokens, count: int, stop: Container[int] = (), sequence: int = 0
    ) -> Iterator[int]:
        """Yields up to `count` likeliest ids, and ends before any that is in `stop`. The last id is not fed."""
        for _ in range(count):
            token = self.next(prompt, sequence)
            if token in stop:
                return
            yield token
            prompt = (token,)

    def length(self, sequence: int = 0) -> int:
        out = ffi.new("uint32_t*")
        call(lib.ft_tt_decoder_get_length, self._c, sequence, out)
        return int(out[0])

    def truncate(self, length: int, sequence: int = 0) -> None:
        """Keeps the sequence's first `length` tokens. With 0 it starts anew."""
        call(lib.ft_tt_decoder_truncate, self._c, sequence, length)

    def _step(self, tokens: Tokens, sequence: int, logits: Any) -> int:
        """Fills `logits`, or if that is NULL returns the likeliest id."""
        ids = _listed(tokens)
        if len(ids) == 1 and 0 <= (token := operator.index(ids[0])) < 2**32:
            return call(lib.feed_token, self._device._watched(), self._c, sequence, token, logits)
        likeliest = ffi.new("uint32_t*")
        self._run(ids, operator.index(sequence), 1, ids=NULL if logits else likeliest, logits=logits)
        return int(likeliest[0])

    def _run(self, tokens: Iterable[int], sequence: int | list[int], capacity: int, **outputs: Any) -> None:
        """`sequence` is that of all the tokens, or of each."""
        ids = to_c_numbers(tokens)
        owners = to_c_numbers(sequence if isinstance(sequence, list) else [sequence] * len(ids))
        batch = struct("batch", count=len(ids), tokens=ids, sequences=owners, result_capacity=capacity, **outputs)
        call(lib.watched_decoder_feed, self._device._watched(), self._c, batch)


def _listed(tokens: Tokens) -> list[int]:
    return [int(tokens)] if isinstance(tokens, (int, np.integer)) else [*tokens]


def _joined(tokens: Mapping[int, Tokens]) -> tuple[list[int], list[int]]:
    """All the tokens, and each one's sequence."""
    if not isinstance(tokens, Mapping):
        raise TypeError("a batch maps each sequence to its tokens, as in {0: [5, 6], 1: [7]}")
    ids: list[int] = []
    owners: list[int] = []
    for sequence, added in tokens.items():
        ids.extend(_listed(added))
        if len(ids) == len(owners):
            raise InvalidError(f"sequence {sequence} is given no tokens")
        owners += [sequence] * (len(ids) - len(owners))
    return ids, owners
