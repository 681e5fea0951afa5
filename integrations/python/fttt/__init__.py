"""Runs language models and matmuls on Tenstorrent Blackhole cards, or on a fake one.

    with fttt.Device("fake") as device:
        y = device.weight(w, format="bf16").matmul(x)  # w is [N, K], as in a checkpoint; x is [M, K]
        logits = device.load("model.fttw").decoder().feed([504, 3575])

Whole programs are in this package's folder `examples`.
"""

from ._calls import to_str as _to_str
from ._native import lib as _lib
from .commands import convert
from .decoders import Decoder
from .devices import Device
from .errors import (
    BusyError,
    CanceledError,
    DeviceError,
    Error,
    InvalidError,
    LibraryWarning,
    NotFoundError,
    OutOfMemoryError,
    ProgramError,
    StaleError,
    TimeoutError,
    UnsupportedError,
)
from .fakes import Fake
from .graphs import Graph, Value
from .indices import Index, Scalar, member
from .models import Model
from .plans import Group, Launch, Plan
from .programs import Block, Program, Tile
from .tensors import Cache, Tensor
from .traces import Trace
from .weights import Weight

__version__ = _to_str(_lib.ft_tt_version())
__all__ = [
    "Block",
    "BusyError",
    "Cache",
    "CanceledError",
    "Decoder",
    "Device",
    "DeviceError",
    "Error",
    "Fake",
    "Graph",
    "Group",
    "Index",
    "InvalidError",
    "Launch",
    "LibraryWarning",
    "Model",
    "NotFoundError",
    "OutOfMemoryError",
    "Plan",
    "Program",
    "ProgramError",
    "Scalar",
    "StaleError",
    "Tensor",
    "Tile",
    "TimeoutError",
    "Trace",
    "UnsupportedError",
    "Value",
    "Weight",
    "convert",
    "member",
]
