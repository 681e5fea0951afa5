#!/usr/bin/env python3
"""Writes this directory's arrays with NumPy itself. Those that can be read hold 0, 1, 2, ... in C order."""

from pathlib import Path

import numpy as np
from numpy.lib import format as npy_format

HERE = Path(__file__).parent


def main() -> None:
    """Write every file."""
    matrix = np.arange(6).reshape(2, 3)
    cube = np.arange(24).reshape(2, 3, 4)
    for size in (2, 4, 8):
        np.save(HERE / f"little-f{size}.npy", matrix.astype(f"<f{size}"))
        np.save(HERE / f"big-f{size}.npy", matrix.astype(f">f{size}"))
    for version in (2, 3):
        with (HERE / f"version-{version}.npy").open("wb") as file:
            npy_format.write_array(file, matrix.astype("<f4"), version=(version, 0))
    np.save(HERE / "fortran.npy", np.asfortranarray(matrix.astype("<f4")))
    np.save(HERE / "vector.npy", np.arange(5, dtype="<f4"))
    np.save(HERE / "scalar.npy", np.float32(0))
    np.save(HERE / "no-rows.npy", np.zeros((0, 3), "<f4"))
    np.save(HERE / "int64.npy", cube.astype("<i8"))
    np.save(HERE / "int64-big-fortran.npy", np.asfortranarray(cube.astype(">i8")))
    np.save(HERE / "objects.npy", np.array([[1.0], [2.0, 3.0]], dtype=object))
    np.save(HERE / "structured.npy", np.zeros(2, dtype=[("a", "<f4")]))
    np.savez(HERE / "archive.npz", x=matrix)


if __name__ == "__main__":
    main()
