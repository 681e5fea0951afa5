"""Staged models, which outlive the process."""

from collections.abc import Callable
from itertools import count
from typing import Any

from ._calls import Fidelity, call, name_of, raise_from_callback, struct, to_c_string, to_str
from ._handles import Child, DeviceHandle
from ._native import ffi, lib
from .decoders import Decoder
from .errors import InvalidError, NotFoundError
from .tensors import Tensor
from .weights import Weight

Progress = Callable[[str, int, int], object]
"""Takes the phase ("comparing", "uploading" or "verifying"), the bytes done, and their total."""
Setting = str | int | float | list[int | float]


def progress_handle(progress: Progress | None) -> Any:
    """The `user` of on_progress. Even with nothing to report, Python must run to notice Ctrl-C."""

    def report(phase: int, done: int, total: int) -> None:
        if progress is not None:
            progress(name_of("ft_tt_phase", "PHASE", phase), done, total)

    return ffi.new_handle(report)


class Model(Child):
    """Named tensors in card DRAM, and the settings that describe them."""

    def __init__(self, device: DeviceHandle, fill: Callable[[Any], object]) -> None:
        super().__init__(device, "model", fill)
        self.info = self._query(lib.ft_tt_model_get_info, "model_info")
        """The fields of ft_tt_model_info."""

    def decoder(
        self,
        context: int = 0,
        sequences: int = 1,
        fidelity: Fidelity = "default",
        prompt_fidelity: Fidelity = "default",
    ) -> Decoder:
        """`context` is the most tokens in a sequence. 0 means 4096, or less if the model has less."""
        return Decoder(self, context, sequences, fidelity, prompt_fidelity)

    def names(self) -> list[str]:
        """Of its tensors, in the artifact's order."""
        out = ffi.new("char**")
        names = []
        for index in range(self.info.tensor_count):
            call(lib.ft_tt_model_get_tensor_name, self._c, index, out)
            names.append(to_str(out[0]))
        return names

    def settings(self) -> dict[str, Setting]:
        """Keyed as in GGUF, such as "llama.block_count"."""
        settings: dict[str, Setting] = {}
        for index in count():
            out = struct("setting")
            try:
                call(lib.ft_tt_model_get_setting_at, self._c, index, out)
            except NotFoundError:
                break
            numbers = [int(each) if each.is_integer() else each for each in (out.numbers[i] for i in range(out.count))]
            settings[to_str(out.key)] = to_str(out.text) if out.text else numbers[0] if len(numbers) == 1 else numbers
        return settings

    def weight(self, name: str) -> Weight:
        """One of its matrices."""
        weight = Weight(self._device, self._opener(name))
        if not weight._info.is_weight:
            raise InvalidError(f"{name!r} is not a weight; open it with tensor()")
        return weight

    def tensor(self, name: str) -> Tensor:
        """One of its vectors, such as a norm or a bias, as a single row. It cannot be written."""
        tensor = Tensor(self._device, self._opener(name))
        if tensor._info.is_weight:
            raise InvalidError(f"{name!r} is a weight; open it with weight()")
        return tensor

    def verify(self, progress: Progress | None = None) -> None:
        """Reads back every byte. A StaleError names the tensors that differ."""
        try:
            call(lib.ft_tt_model_verify, self._c, lib.on_progress, progress_handle(progress))
        finally:
            raise_from_callback()

    def _opener(self, name: str) -> Callable[[Any], object]:
        return lambda out: call(lib.ft_tt_model_open_tensor, self._c, to_c_string(name), out)
