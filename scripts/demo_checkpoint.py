"""Writes a Llama-style Hugging Face folder that holds one layer's feed-forward weights, of seeded random values.

Usage: demo_checkpoint.py DIRECTORY
"""

import json
import random
import struct
import sys
from pathlib import Path

HIDDEN, INNER = 256, 1024
SHAPES = {"gate_proj": (INNER, HIDDEN), "up_proj": (INNER, HIDDEN), "down_proj": (HIDDEN, INNER)}


def main(directory: Path) -> None:
    generator = random.Random(1)
    header = {}
    data = b""
    for name, (outputs, inputs) in SHAPES.items():
        values = [generator.gauss(0, 0.02) for _ in range(outputs * inputs)]
        start = len(data)
        data += struct.pack(f"<{len(values)}e", *values)
        entry = {"dtype": "F16", "shape": [outputs, inputs], "data_offsets": [start, len(data)]}
        header[f"model.layers.0.mlp.{name}.weight"] = entry

    directory.mkdir()
    text = json.dumps(header).encode()
    (directory / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
    config = {"model_type": "llama", "hidden_size": HIDDEN, "intermediate_size": INNER, "num_hidden_layers": 1}
    (directory / "config.json").write_text(json.dumps(config))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
