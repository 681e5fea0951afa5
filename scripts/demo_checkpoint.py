"""Writes the Hugging Face folder of a tiny Llama whose weights are seeded random values.

Usage: demo_checkpoint.py DIRECTORY
"""

import json
import math
import random
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS, HIDDEN, INNER, HEADS, KV_HEADS, VOCABULARY = 2, 256, 512, 4, 2, 512
KEYS = HIDDEN // HEADS * KV_HEADS
LAYER_SHAPES = {
    "input_layernorm": [HIDDEN],
    "self_attn.q_proj": [HIDDEN, HIDDEN],
    "self_attn.k_proj": [KEYS, HIDDEN],
    "self_attn.v_proj": [KEYS, HIDDEN],
    "self_attn.o_proj": [HIDDEN, HIDDEN],
    "post_attention_layernorm": [HIDDEN],
    "mlp.gate_proj": [INNER, HIDDEN],
    "mlp.up_proj": [INNER, HIDDEN],
    "mlp.down_proj": [HIDDEN, INNER],
}
CONFIG = {
    "model_type": "llama",
    "hidden_size": HIDDEN,
    "intermediate_size": INNER,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "vocab_size": VOCABULARY,
    "tie_word_embeddings": True,
}


def modules() -> Iterator[tuple[str, list[int]]]:
    yield "embed_tokens", [VOCABULARY, HIDDEN]
    for layer in range(LAYERS):
        for name, shape in LAYER_SHAPES.items():
            yield f"layers.{layer}.{name}", shape
    yield "norm", [HIDDEN]


def main(directory: Path) -> None:
    generator = random.Random(1)
    header = {}
    data = b""
    for name, shape in modules():
        mean = 1 if len(shape) == 1 else 0
        values = [generator.gauss(mean, 0.06) for _ in range(math.prod(shape))]
        start = len(data)
        data += struct.pack(f"<{len(values)}e", *values)
        header[f"model.{name}.weight"] = {"dtype": "F16", "shape": shape, "data_offsets": [start, len(data)]}

    directory.mkdir()
    text = json.dumps(header).encode()
    (directory / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
    (directory / "config.json").write_text(json.dumps(CONFIG))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
