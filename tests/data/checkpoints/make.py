#!/usr/bin/env python3
"""Writes this directory's checkpoints, with random weights, using the tools that write real ones.

    make.py LLAMA_BIN LLAMA_SOURCE

LLAMA_BIN holds llama-gguf-split, and LLAMA_SOURCE holds convert_hf_to_gguf.py.
It needs torch, transformers and gguf.
"""

import importlib
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
COMMON = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "vocab_size": 20,
    "tie_word_embeddings": False,
}
EXPERTS = {"hidden_size": 32, "num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 32}
FAMILIES: dict[str, dict[str, Any]] = {
    "llama": {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True},
    "mistral": {"head_dim": 24},
    "mixtral": {"hidden_size": 32, "num_local_experts": 2, "num_experts_per_tok": 1},
    "qwen2": {},
    "qwen2_moe": {**EXPERTS, "shared_expert_intermediate_size": 8},
    "qwen3": {"head_dim": 12, "tie_word_embeddings": True},
    "qwen3_moe": {**EXPERTS, "head_dim": 8},
}


def write_families() -> None:
    """A folder by transformers, and its GGUF by llama.cpp, for each family."""
    torch, transformers = map(importlib.import_module, ("torch", "transformers"))
    converter = importlib.import_module("convert_hf_to_gguf")
    torch.manual_seed(1)
    for family, settings in FAMILIES.items():
        config = transformers.AutoConfig.for_model(family, **(COMMON | settings))
        model = transformers.AutoModelForCausalLM.from_config(config).to(torch.bfloat16)
        for parameter in model.parameters():
            torch.nn.init.normal_(parameter)
        model.save_pretrained(HERE / family, max_shard_size="9KB" if family == "mixtral" else "1GB")
        (HERE / family / "generation_config.json").unlink()

        writer = converter.ModelBase.from_model_architecture(type(model).__name__)
        writer.set_vocab = lambda _: None  # These models have no tokenizer.
        writer(HERE / family, converter.gguf.LlamaFileType.MOSTLY_BF16, HERE / f"{family}.gguf").write()


def main() -> None:
    """Write every file."""
    llama_bin, llama_source = map(Path, sys.argv[1:])
    sys.path.insert(0, str(llama_source))
    write_families()
    (HERE / "split").mkdir(exist_ok=True)
    split = ["--split-max-tensors", "7", str(HERE / "llama.gguf"), str(HERE / "split" / "llama")]
    subprocess.run([llama_bin / "llama-gguf-split", *split], check=True)


if __name__ == "__main__":
    main()
