"""Testing a program's error handling without a card, by injecting faults into the fake chip.

python test_faults.py
"""

import unittest

import numpy as np

import fttt

CORE = (2, 3)
W, X = np.full((64, 64), 0.5), np.ones((1, 64))


class Faults(unittest.TestCase):
    def test_a_stalled_core_is_a_timeout_that_names_it(self) -> None:
        with fttt.Device("fake") as device, fttt.Fake(device) as chip:
            weight = device.weight(W)
            plan = weight.plan(rows=1, group=fttt.Group(1, 1, origin=CORE))
            y = np.zeros((1, 64), np.float32)

            chip.stall_core(CORE)
            launch = plan.launch(X, weight, y)
            with self.assertRaisesRegex(fttt.TimeoutError, r"\(2, 3\)"):
                launch.wait(timeout=5)  # In simulated time, so this is quick.

            chip.stall_core(CORE, False)
            launch.wait()
            np.testing.assert_array_equal(y, X @ W.T)

    def test_a_staged_weight_outlives_a_killed_owner(self) -> None:
        with fttt.Device("fake") as device, fttt.Fake(device) as chip:
            device.weight(W, name="layer")
            chip.abandon(device)
            with chip.open_device() as successor:
                y = successor.attach("layer").weight("weight").matmul(X)
                np.testing.assert_array_equal(y, X @ W.T)
                self.assertEqual(successor.counters.uploaded_bytes, 0)


if __name__ == "__main__":
    unittest.main()
