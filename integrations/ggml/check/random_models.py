"""Small GGUF files with random weights and a vocabulary of bytes, which llama.cpp can run."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt

Setting = int | float | str | list[str]
Tensors = dict[str, npt.NDArray[np.float32]]
ALIGNMENT = 32
TOKENS = ["<unk>", "<s>", "</s>"] + [f"<0x{byte:02X}>" for byte in range(256)]


def encoded(text: str) -> bytes:
    return struct.pack("<Q", len(text.encode())) + text.encode()


def typed(value: Setting) -> bytes:
    """A value, after GGUF's number for its type."""
    if isinstance(value, list):
        return struct.pack("<IIQ", 9, 8, len(value)) + b"".join(map(encoded, value))
    if isinstance(value, str):
        return struct.pack("<I", 8) + encoded(value)
    return struct.pack("<If", 6, value) if isinstance(value, float) else struct.pack("<II", 4, value)


def write_gguf(path: Path, settings: dict[str, Setting], tensors: Tensors) -> Path:
    head = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(settings))
    head += b"".join(encoded(key) + typed(value) for key, value in settings.items())
    body = bytearray()
    for name, values in tensors.items():
        head += encoded(name) + struct.pack(f"<I{values.ndim}QIQ", values.ndim, *values.shape[::-1], 0, len(body))
        body += values.astype("<f4").tobytes() + bytes(-values.nbytes % ALIGNMENT)
    path.write_bytes(head + bytes(-len(head) % ALIGNMENT) + body)
    return path


@dataclass
class Shape:
    architecture: str = "llama"
    layers: int = 2
    hidden: int = 128
    inner: int = 192
    heads: int = 4
    kv_heads: int = 2
    head_size: int = 32
    experts: int = 0
    rope_factors: bool = False
    seed: int = 1

    def __post_init__(self) -> None:
        self.generator = np.random.default_rng(self.seed)

    def matrix(self, *shape: int) -> npt.NDArray[np.float32]:
        return np.asarray(self.generator.standard_normal(shape) / np.sqrt(shape[-1]), np.float32)

    def gain(self, size: int) -> npt.NDArray[np.float32]:
        return self.generator.uniform(0.7, 1.3, size).astype(np.float32)

    def layer(self) -> Tensors:
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        tensors = {"attn_norm.weight": self.gain(self.hidden), "ffn_norm.weight": self.gain(self.hidden)}
        for name, outputs in (("q", queries), ("k", keys), ("v", keys)):
            tensors[f"attn_{name}.weight"] = self.matrix(outputs, self.hidden)
            if self.architecture == "qwen2":
                tensors[f"attn_{name}.bias"] = self.matrix(outputs)
        tensors["attn_output.weight"] = self.matrix(self.hidden, queries)
        if self.architecture in ("qwen3", "gemma3"):
            tensors |= {f"attn_{name}_norm.weight": self.gain(self.head_size) for name in "qk"}
        if self.architecture in ("gemma2", "gemma3"):
            tensors |= {f"post_{name}_norm.weight": self.gain(self.hidden) for name in ("attention", "ffw")}
        stack, suffix = ((self.experts,), "_exps") if self.experts else ((), "")
        for name in ("gate", "up"):
            tensors[f"ffn_{name}{suffix}.weight"] = self.matrix(*stack, self.inner, self.hidden)
        tensors[f"ffn_down{suffix}.weight"] = self.matrix(*stack, self.hidden, self.inner)
        if self.experts:
            tensors["ffn_gate_inp.weight"] = 4 * self.matrix(self.experts, self.hidden)
        return tensors

    def write(self, path: Path) -> Path:
        tensors = {"token_embd.weight": 8 * self.matrix(len(TOKENS), self.hidden)}
        tensors["output_norm.weight"] = self.gain(self.hidden)
        if not self.architecture.startswith("gemma"):
            tensors["output.weight"] = self.matrix(len(TOKENS), self.hidden)
        if self.rope_factors:
            tensors["rope_freqs.weight"] = np.linspace(1, 8, self.head_size // 2, dtype=np.float32)
        for index in range(self.layers):
            tensors |= {f"blk.{index}.{name}": values for name, values in self.layer().items()}
        own: dict[str, Setting] = {
            "context_length": 4096,
            "embedding_length": self.hidden,
            "block_count": self.layers,
            "feed_forward_length": self.inner,
            "attention.head_count": self.heads,
            "attention.head_count_kv": self.kv_heads,
            "attention.key_length": self.head_size,
            "attention.value_length": self.head_size,
            "rope.dimension_count": self.head_size,
            "attention.layer_norm_rms_epsilon": 1e-5,
        }
        if self.experts:
            own |= {"expert_count": self.experts, "expert_used_count": 2}
        if self.architecture.startswith("gemma"):
            own["attention.sliding_window"] = 16
        settings: dict[str, Setting] = {"general.architecture": self.architecture}
        settings |= {"tokenizer.ggml.model": "llama", "tokenizer.ggml.tokens": TOKENS}
        return write_gguf(path, settings | {f"{self.architecture}.{key}": value for key, value in own.items()}, tensors)

    def write_adapter(self, path: Path, rank: int = 8) -> Path:
        """A LoRA adapter for every layer's queries and down projection."""
        tensors = {}
        for index in range(self.layers):
            for name, outputs, inputs in (
                ("attn_q", self.heads * self.head_size, self.hidden),
                ("ffn_down", self.hidden, self.inner),
            ):
                tensors[f"blk.{index}.{name}.weight.lora_a"] = self.matrix(rank, inputs)
                tensors[f"blk.{index}.{name}.weight.lora_b"] = self.matrix(outputs, rank)
        settings: dict[str, Setting] = {"general.architecture": self.architecture, "general.type": "adapter"}
        return write_gguf(path, settings | {"adapter.type": "lora", "adapter.lora.alpha": rank / 2}, tensors)
