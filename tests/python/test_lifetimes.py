"""Closing, threads and Ctrl-C."""

import gc
import os
import signal
import threading
import weakref
from collections.abc import Callable

import numpy as np
from common import OnFake, integers
from numpy.testing import assert_array_equal

import fttt

CORE = (2, 3)


class Lifetimes(OnFake):
    def setUp(self) -> None:
        super().setUp()
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        self.chip, self.w, self.x = fttt.Fake(self.device), integers(32, 32), integers(1, 32)
        self.weight = self.device.weight(self.w)
        self.plan = self.weight.plan(1, group=fttt.Group(1, 1, origin=CORE))

    def once_the_chip_runs(self, action: Callable[[], object]) -> None:
        """Only a wait moves the fake's clock this far, so `action` runs while this thread is inside the library."""
        due = self.chip.counters.cycles + 1_000_000

        def watch() -> None:
            while self.chip.counters.cycles < due:
                os.sched_yield()
            action()

        thread = threading.Thread(target=watch, daemon=True)
        thread.start()
        self.addCleanup(thread.join, 60)

    def endless_launch(self) -> fttt.Launch:
        p = fttt.Program()
        x = p.tensor(32, 32)
        with p.repeat(2**32 - 1):
            p.tstore(x, p.tload(x))
        return self.device.plan(p).launch(self.device.tensor(32, 32))

    def test_other_threads_run_during_a_wait(self) -> None:
        launch = self.endless_launch()
        self.once_the_chip_runs(self.device.abort)
        self.assertRaises(fttt.CanceledError, launch.wait, float("inf"))

    def test_ctrl_c_aborts_the_launch_and_leaves_the_device_usable(self) -> None:
        launch = self.endless_launch()
        self.once_the_chip_runs(lambda: os.kill(os.getpid(), signal.SIGINT))
        self.assertRaises(KeyboardInterrupt, launch.wait, float("inf"))
        self.assertRaises(fttt.CanceledError, launch.wait)
        assert_array_equal(self.plan.run(self.x, self.weight), self.x @ self.w.T)

    def test_ctrl_c_cuts_a_prompt_short_and_leaves_its_sequence_empty(self) -> None:
        decoder = self.device.load(self.artifact()).decoder()
        expected = decoder.next([1])
        decoder.truncate(0)
        self.once_the_chip_runs(lambda: os.kill(os.getpid(), signal.SIGINT))
        self.assertRaises(KeyboardInterrupt, decoder.feed, [1] * decoder.info.context)
        self.assertEqual((decoder.length(), decoder.next([1])), (0, expected))

    def test_a_programs_own_handler_decides_for_itself(self) -> None:
        signals: list[int] = []
        signal.signal(signal.SIGINT, lambda number, _: signals.append(number))
        launch = self.endless_launch()
        self.once_the_chip_runs(lambda: os.kill(os.getpid(), signal.SIGINT))
        while not signals:
            self.assertRaises(fttt.TimeoutError, launch.wait, 0.001)
        self.assertFalse(launch.done())

    def test_an_output_is_kept_until_its_launch_is_over(self) -> None:
        y = np.zeros((1, 32), np.float32)
        launch, alive = self.plan.launch(self.x, self.weight, y), weakref.ref(y)
        del y
        gc.collect()
        self.assertIsNotNone(alive())
        launch.wait()
        self.assertIsNone(alive())

    def test_closing_frees_the_card_whatever_still_refers_to_it(self) -> None:
        self.assertRaisesRegex(fttt.BusyError, "held by", self.chip.open_device)
        expert, kept = self.weight.expert(0), []
        try:
            self.plan.run(self.x, self.weight, scalars=[1])
        except fttt.InvalidError as error:
            kept.append(error)  # With its traceback.
        self.device.close()
        self.chip.open_device().close()
        self.assertEqual(len(kept), 1)
        self.assertRaisesRegex(fttt.InvalidError, "closed", expert.matmul, self.x)

    def test_dropping_a_weight_frees_its_dram(self) -> None:
        free = self.device.info.dram_free_bytes
        self.device.weight(integers(64, 64)).matmul(integers(64))
        self.assertEqual(self.device.info.dram_free_bytes, free)

    def test_a_lost_card_is_a_device_error(self) -> None:
        self.chip.lose_card()
        self.assertRaisesRegex(fttt.DeviceError, "all ones", self.plan.run, self.x, self.weight, timeout=0.01)
