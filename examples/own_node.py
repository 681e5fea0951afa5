"""A feed-forward layer as one launch, with an activation that the library lacks: the square of ReLU.

FTTT_DEVICE=fake python own_node.py
"""

import numpy as np

import fttt

ROWS, WIDTH, HIDDEN, CORES = 4, 128, 256, 4


def squared_relu() -> fttt.Program:
    p = fttt.Program()
    x, y = p.tensor(ROWS, HIDDEN), p.tensor(ROWS, HIDDEN)
    share = HIDDEN // CORES
    mine = (0, fttt.member * share, ROWS, share)  # Every core runs the program, each on its own columns.
    positive = p.apply("trelu", p.tload(x.block(*mine)))
    p.tstore(y.block(*mine), p.apply("tmul", positive, positive))
    return p


random = np.random.default_rng(0)
x = random.normal(size=(ROWS, WIDTH))
up, down = random.normal(0, 0.1, (HIDDEN, WIDTH)), random.normal(0, 0.1, (WIDTH, HIDDEN))

with fttt.Device() as device:
    graph = device.graph()
    hidden = graph.matmul(graph.input(ROWS, WIDTH), device.weight(up, "bf16"))
    activated = graph.program(squared_relu(), hidden, cores=CORES)
    graph.output(graph.matmul(activated, device.weight(down, "bf16")))
    y = graph.plan().run(x)

expected = np.maximum(x @ up.T, 0) ** 2 @ down.T
error = np.linalg.norm(y - expected) / np.linalg.norm(expected)
assert error < 0.01
print(f"The card's result is within {error:.2%} of NumPy's.")
