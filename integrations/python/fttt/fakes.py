"""Fault injection on the fake chip, for testing a program without a card."""

from types import SimpleNamespace

from ._calls import call
from ._handles import DeviceHandle, Handle
from ._native import lib
from .devices import Device


class Fake(Handle):
    """The chip behind a "fake" device. It lives on, with its DRAM, after the device is closed."""

    def __init__(self, device: Device, card: int = 0) -> None:
        """`card` chooses one of a list, such as "fake;fake"."""
        super().__init__("fake", lambda out: call(lib.ft_tt_fake_from_card, device._c, card, out))

    @property
    def counters(self) -> SimpleNamespace:
        """The fields of ft_tt_fake_counters, such as `cycles` and `dram_read_bytes`."""
        return self._query(lib.ft_tt_fake_get_counters, "fake_counters")

    def hazards(self) -> list[SimpleNamespace]:
        """What would have hung a card or spoiled its results. Each has the fields of ft_tt_fake_hazard."""
        return [self._query(lib.ft_tt_fake_get_hazard, "fake_hazard", index) for index in range(self.counters.hazards)]

    def open_device(self) -> Device:
        """Opens the same chip again, as its last owner left it."""
        device = object.__new__(Device)
        DeviceHandle.__init__(device, lambda out: call(lib.ft_tt_fake_open_device, self._c, out))
        return device

    @staticmethod
    def abandon(device: Device) -> None:
        """Does to the device what kill -9 would."""
        call(lib.ft_tt_fake_abandon, device._c)

    def run(self, cycles: int) -> None:
        """Lets time pass. Otherwise the chip runs only while a call waits for it."""
        call(lib.ft_tt_fake_run, self._c, cycles)

    def stall_core(self, core: tuple[int, int], stalled: bool = True) -> None:
        """Freezes the core at (x, y), or lets it go on."""
        call(lib.ft_tt_fake_stall_core, self._c, core, stalled)

    def lose_card(self) -> None:
        """Takes the card off the bus for good."""
        call(lib.ft_tt_fake_lose_card, self._c)

    def fail_access(self, nth: int) -> None:
        """Makes the host's nth access from now fail. 1 is the next, and 0 cancels."""
        call(lib.ft_tt_fake_fail_access, self._c, nth)

    def corrupt_dram(self, bank: int, address: int, size: int) -> None:
        """Inverts every bit of a range."""
        call(lib.ft_tt_fake_corrupt_dram, self._c, bank, address, size)

    def power_down(self) -> None:
        """Turns all of DRAM into garbage."""
        call(lib.ft_tt_fake_power_down, self._c)
