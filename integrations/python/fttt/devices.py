"""A card, or the fake chip, from which all else is made."""

from dataclasses import replace
from types import SimpleNamespace

import numpy.typing as npt

from ._calls import Fidelity, FilePath, Format, call, constant, fields_of, raise_from_callback, struct, to_c_string
from ._handles import DeviceHandle
from ._native import ffi, lib
from .graphs import Graph
from .models import Model, Progress, progress_handle
from .plans import Group, Plan, plan_options
from .programs import Program
from .tensors import Cache, Tensor
from .weights import Weight, upload


class Device(DeviceHandle):
    """Opens a device such as "card:0", "card:0;card:1" or "fake". With no spec: $FTTT_DEVICE, else "card:0"."""

    def __init__(self, spec: str | list[str] | None = None) -> None:
        text = ";".join(spec) if isinstance(spec, list) else spec
        super().__init__(lambda out: call(lib.ft_tt_device_open, to_c_string(text), out))

    @property
    def info(self) -> SimpleNamespace:
        """The fields of ft_tt_device_info, such as `board` and `dram_free_bytes`."""
        return self._query(lib.ft_tt_device_get_info, "device_info")

    def card_info(self, index: int) -> SimpleNamespace:
        """As `info`, for one card of a list, counted from 0."""
        return self._query(lib.ft_tt_device_get_card_info, "device_info", index)

    @property
    def counters(self) -> SimpleNamespace:
        """The fields of ft_tt_device_counters, such as `launches`."""
        return self._query(lib.ft_tt_device_get_counters, "device_counters")

    def load(
        self,
        path: FilePath,
        name: str | None = None,
        *,
        transient: bool = False,
        skip_embeddings: bool = False,
        progress: Progress | None = None,
    ) -> Model:
        """Stages an FTTW file under `name`, by default the file's stem. A transient model goes when it is closed."""
        flags = lib.FT_TT_LOAD_TRANSIENT * bool(transient) | lib.FT_TT_LOAD_SKIP_EMBEDDINGS * bool(skip_embeddings)
        c_name, user = to_c_string(name), progress_handle(progress)
        options = struct("load_options", flags=flags, name=c_name, progress=lib.on_progress, user=user)
        try:
            return Model(self, lambda out: call(lib.ft_tt_model_load, self._c, to_c_string(path), options, out))
        finally:
            raise_from_callback()

    def attach(self, name: str) -> Model:
        """Opens a model that this or any earlier process staged. It reads no file."""
        return Model(self, lambda out: call(lib.ft_tt_model_attach, self._c, to_c_string(name), out))

    def models(self) -> list[SimpleNamespace]:
        """The staged models, each with the fields of ft_tt_model_info."""
        models: list[SimpleNamespace] = []
        try:
            call(
                lib.ft_tt_model_list,
                self._c,
                lib.on_model,
                ffi.new_handle(lambda info: models.append(fields_of(info[0]))),
            )
        finally:
            raise_from_callback()
        return models

    def unload(self, name: str) -> None:
        call(lib.ft_tt_model_unload, self._c, to_c_string(name))

    def rename(self, name: str, new_name: str) -> None:
        """Gives a staged model another name, replacing any model of that name."""
        call(lib.ft_tt_model_rename, self._c, to_c_string(name), to_c_string(new_name))

    def weight(self, values: npt.ArrayLike, format: Format = "bfp8_b", name: str | None = None) -> Weight:
        """Uploads [N, K] or [experts, N, K]. With a name it is staged, as that model's tensor "weight"."""
        return upload(self, values, format, name)

    def tensor(self, rows: int, columns: int, format: Format = "fp32") -> Tensor:
        """A dense matrix of zeros, in fp32 or bf16."""
        code = constant("FORMAT", format)
        return Tensor(self, lambda out: call(lib.ft_tt_tensor_create, self._c, rows, columns, code, out))

    def cache(self, slots: int, heads: int, head_size: int, context: int) -> Cache:
        """For a graph's attention: one slot for each sequence, each with room for `context` positions."""
        return Cache(self, slots, heads, head_size, context)

    def graph(self) -> Graph:
        return Graph(self)

    def plan(self, program: Program, *, fidelity: Fidelity = "default", group: Group | None = None) -> Plan:
        """Checks and compiles a tile program, for one core unless a group is given."""
        parameters, options = [replace(each) for each in program._parameters], plan_options(fidelity, group)
        return Plan(self, parameters, lambda out: call(lib.ft_tt_plan_program, self._c, program._c, options, out))
