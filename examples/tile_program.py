"""A softmax as a tile program of five lines, run on one core.

FTTT_DEVICE=fake python tile_program.py
"""

import numpy as np

import fttt

p = fttt.Program()
x, y = p.tensor(8, 64), p.tensor(8, 64)
scores = p.tload(x)
weights = p.apply("trowexpandexpdif", scores, p.apply("trowmax", scores))  # exp(x - each row's maximum)
p.tstore(y, p.apply("trowexpanddiv", weights, p.apply("trowsum", weights)))

values = np.random.default_rng(0).normal(size=(8, 64))
with fttt.Device() as device:
    result = device.plan(p).run(values)

expected = np.exp(values) / np.exp(values).sum(axis=1, keepdims=True)
np.testing.assert_allclose(result, expected, rtol=1e-4)
print(p)
print("The card's softmax agrees with NumPy's.")
