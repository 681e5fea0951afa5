import numpy as np
from common import OnFake, integers
from numpy.testing import assert_allclose, assert_array_equal

import fttt


class Graphs(OnFake):
    def test_each_vector_node_gives_numpys_result(self) -> None:
        a, b, table = integers(3, 64), integers(3, 64, seed=1), integers(50, 40)
        graph, kept = self.device.graph(), self.device.tensor(3, 64)
        x, y = graph.input(3, 64), graph.input(3, 64)
        u, v, cos, sin = a[:, :32], a[:, 32:], b[:, :32], b[:, 32:]
        cases = [
            (graph.add(x, y), a + b),
            (graph.swiglu(x, y), b * a / (1 + np.exp(-a))),
            (graph.rms_norm(x, None, 1e-5), a / np.sqrt((a**2).mean(axis=1, keepdims=True) + 1e-5)),
            (graph.rotate(x, y, "halves"), np.hstack([u * cos - v * sin, u * sin + v * cos])),
            (graph.regroup(x, 32, 20), a.reshape(3, 2, 32)[:, :, :20].reshape(3, 40)),
            (graph.copy(graph.view(x, 0, 32, 3, 32)), v),
            (graph.arg_max(x), a.argmax(axis=1, keepdims=True)),
            (graph.pick_rows(self.device.weight(table), graph.scalars(2)), table[[49, 7]]),
        ]
        for value, _ in cases:
            graph.output(value)
        graph.multiply(x, y, into=kept)
        for result, (_, expected) in zip(graph.plan().run(a, b, scalars=[49, 7]), cases, strict=True):
            assert_allclose(result, expected, rtol=1e-4, atol=1e-6)
        assert_array_equal(kept.read(), a * b)

    def test_attention_reads_what_was_written_and_appended(self) -> None:
        keys, values, query = integers(5, 32), integers(5, 32, seed=1), integers(1, 32, seed=2)
        cache, graph = self.device.cache(slots=2, heads=1, head_size=32, context=8), self.device.graph()
        cache.write(1, 0, keys[:4], values[:4])
        slots, lengths = graph.scalars(1), graph.scalars(1)
        graph.append(graph.input(1, 32), graph.input(1, 32), cache, slots, lengths)
        graph.output(graph.attention(graph.input(1, 32), cache, slots, lengths, scale=0.05))
        result = graph.plan().run(keys[4], values[4], query, scalars=[1, 5])
        weights = np.exp(0.05 * query @ keys.T)
        assert_allclose(result, weights / weights.sum() @ values, atol=0.03)
        assert_array_equal(cache.read(1, 0, 5), [keys, values])

    def test_another_graphs_value_is_refused(self) -> None:
        graph = self.device.graph()
        graph.input(1, 32)
        self.assertRaisesRegex(fttt.InvalidError, "this graph's", graph.output, self.device.graph().input(1, 32))


class Programs(OnFake):
    def test_a_looped_product_on_two_cores(self) -> None:
        p = fttt.Program()
        x, w, y = p.tensor(4, 96, "bf16"), p.weight(96, 64, "bfp8"), p.tensor(4, 64)

        def factors(step: fttt.Index | int) -> tuple[fttt.Tile, fttt.Tile]:
            return p.tload(x.block(0, 32 * step, 4, 32), "m32"), p.tload(
                w.block(32 * step, fttt.member * 32, 32, 32), "n8"
            )

        total = p.tmatmul(*factors(0))
        with p.repeat(2) as i:
            p.tmatmul(*factors(2 - i), add=total, into=total)
        p.tstore(y.block(0, fttt.member * 32, 4, 32), total)

        a, b = integers(4, 96), integers(64, 96, seed=1)
        assert_array_equal(p.interpret(a, b, cores=2), a @ b.T)
        assert_array_equal(self.device.plan(p, group=fttt.Group(1, 2)).run(a, self.device.weight(b)), a @ b.T)

    def test_scalars_count_loops_and_move_blocks(self) -> None:
        p = fttt.Program()
        x, y, page, times = p.tensor(96, 32), p.tensor(32, 32), p.scalar(0, 2), p.scalar(0, 5)
        tile = p.tload(x.block(page * 32, 0, 32, 32))
        with p.repeat(times):
            p.apply("tmuls", tile, number=2, into=tile)
        with p.on_members(0):
            p.tstore(y, tile)
        a = integers(96, 32)
        assert_array_equal(p.interpret(a, scalars=[1, 3]), a[32:64] * 8)
        assert_array_equal(self.device.plan(p).run(a, scalars=[2, 4]), a[64:] * 16)

    def test_a_node_that_stores_part_of_its_result_is_refused(self) -> None:
        p = fttt.Program()
        x, y = p.tensor(64, 64), p.tensor(64, 64)
        p.tstore(y.block(fttt.member * 32, 0, 32, 64), p.tload(x.block(fttt.member * 32, 0, 32, 64)))
        half, whole = self.device.graph(), self.device.graph()
        half.output(half.program(p, half.input(64, 64)))
        self.assertRaisesRegex(fttt.InvalidError, r"tensor 1 .* cores \(1\) store only part", half.plan)
        whole.output(whole.program(p, whole.input(64, 64), cores=2))
        assert_array_equal(whole.plan().run(integers(64, 64)), integers(64, 64))

    def test_mistakes_are_named(self) -> None:
        p = fttt.Program()
        x = p.tensor(8, 32)
        total = p.tload(x)
        with p.repeat(3):
            total = p.apply("tadds", total, number=1)
        self.assertRaisesRegex(fttt.InvalidError, "pass it as `into`", p.tstore, x, total)
        self.assertRaisesRegex(fttt.InvalidError, "texp", p.apply, "exp", p.tload(x))
        self.assertRaisesRegex(fttt.InvalidError, "number=", p.apply, "tmuls", p.tload(x), 2.0)
        self.assertRaisesRegex(fttt.InvalidError, "not a tensor of this", fttt.Program().tload, x)
        self.assertRaisesRegex(TypeError, "on_members", lambda: fttt.member == 0)
        p.tload(x.block(32, 0, 8, 32))
        self.assertRaisesRegex(fttt.ProgramError, "TileLegality", p.check)
