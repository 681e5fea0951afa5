import numpy as np
from common import OnFake, command, integers
from numpy.testing import assert_array_equal

import fttt


class Matmul(OnFake):
    def test_random_shapes_types_and_strides_give_numpys_product(self) -> None:
        random = np.random.default_rng(1)
        for seed in range(12):
            m, k, n = (int(each) for each in random.integers(1, 70, 3))
            w, x, bias = integers(k, n, seed=seed).T, integers(m, 2 * k, seed=seed + 1)[:, ::2], integers(n)
            dtype = (np.float16, np.float64, np.int8, ">f4")[seed % 4]
            weight = self.device.weight(w.astype(dtype), ("bf16", "bfp8", "bfp4_b")[seed % 3])
            self.assertEqual(weight.shape, (n, k))
            assert_array_equal(weight.read(), w)
            assert_array_equal(weight.matmul(x.astype(dtype), bias=bias, relu=True), np.maximum(x @ w.T + bias, 0))

    def test_two_cards_share_a_weight(self) -> None:
        w, x = integers(128, 64), integers(3, 64)
        with fttt.Device("fake;fake") as pair:
            self.assertEqual((pair.info.banks, pair.card_info(1).banks), (16, 8))
            assert_array_equal(pair.weight(w).matmul(x), x @ w.T)
            self.assertGreater(fttt.Fake(pair, card=1).counters.dram_read_bytes, 0)

    def test_leading_axes_are_kept(self) -> None:
        w = integers(5, 40)
        weight = self.device.weight(w)
        for x in (integers(40), integers(2, 3, 40)):
            assert_array_equal(weight.matmul(x), x @ w.T, strict=True)

    def test_experts_are_chosen_by_name(self) -> None:
        w, x = integers(3, 40, 64), integers(2, 64)
        stack = self.device.weight(w)
        assert_array_equal(stack.expert(2).matmul(x), x @ w[2].T)
        assert_array_equal(stack.expert(1).read(3, 2), w[1, 3:5])
        with self.assertRaisesRegex(fttt.InvalidError, "choose one"):
            stack.matmul(x)

    def test_results_stay_on_the_card_between_queued_launches(self) -> None:
        w, x = integers(32, 32), np.eye(4, 32)
        weight, hidden, y = self.device.weight(w), self.device.tensor(4, 32, "bf16"), np.ones((4, 32), np.float32)
        weight.plan(4, bf16_output=True).launch(x, weight, hidden)
        launch = weight.plan(4, accumulate=True, group=fttt.Group(1, 1)).launch(hidden, weight, y, y)
        while not launch.done():
            pass
        assert_array_equal(hidden.read(), x @ w.T)
        assert_array_equal(y, x @ w.T @ w.T + 1)

    def test_what_would_be_misread_is_refused(self) -> None:
        weight = self.device.weight(integers(8, 4))
        plan, x = weight.plan(2), integers(2, 4)
        for message, action in {
            "last axis": lambda: weight.matmul(x.T),
            r"must be \(2, 4\)": lambda: plan.run(x.T, weight),
            "2 inputs": lambda: plan.run(x),
            "float32 array": lambda: plan.launch(x, weight, np.zeros((2, 8))),
            "C-contiguous": lambda: plan.launch(x, weight, np.zeros((8, 2), np.float32).T),
            "bf16, bfp4_b": lambda: self.device.weight(x, "int8"),  # type: ignore[arg-type]
            r"\[N, K\]": lambda: self.device.weight([1, 2]),
            "finite": lambda: self.device.weight([[np.inf]]),
            "null character": lambda: self.device.attach("a\0b"),
        }.items():
            with self.subTest(message), self.assertRaisesRegex(fttt.InvalidError, message):
                action()
        with self.assertRaises(TypeError):
            self.device.weight([[1j]])
        self.assertEqual(self.device.counters.launches, 0)

    def test_the_librarys_warnings_point_at_the_caller(self) -> None:
        with self.assertWarnsRegex(fttt.LibraryWarning, "NaN") as caught:
            y = self.device.weight(integers(8, 4)).matmul([np.nan, 0, 0, 0])
        self.assertEqual(caught.filename, __file__)
        self.assertTrue(np.isnan(y).all())

    def test_a_saved_trace_is_what_ft_trace_reads(self) -> None:
        w, x = integers(64, 64), integers(1, 64)
        weight = self.device.weight(w)
        y, trace = weight.plan(1, group=fttt.Group(1, 2)).trace(x, weight)
        assert_array_equal(y, x @ w.T)
        trace.save(self.scratch / "run.npy")
        trace.save(self.scratch / "run.svg")
        report = command("ft-trace", self.scratch / "run.npy", "-o", self.scratch / "again.svg")
        self.assertEqual(report["events"], len(trace.events()))
        self.assertEqual((self.scratch / "again.svg").read_text(), (self.scratch / "run.svg").read_text())
