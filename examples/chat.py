"""Answers a question with a model from a Hugging Face folder, and prints each word as it comes.

pip install 'tokenizers>=1'
FTTT_DEVICE=fake python chat.py SmolLM2-135M-Instruct "What is the capital of France?"
"""

import argparse
import json
import tempfile
from pathlib import Path

from tokenizers import Tokenizer

import fttt

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("folder", type=Path, help="with config.json, tokenizer.json and the weights")
parser.add_argument("question")
parser.add_argument("--count", type=int, default=64, help="the most tokens to generate")
arguments = parser.parse_args()

with fttt.Device() as device, tempfile.TemporaryDirectory() as scratch:
    # To convert and upload only once, run ft-convert and ft-load, and use device.attach(name) here.
    fttt.convert(arguments.folder, Path(scratch, "model.fttw"))
    model = device.load(Path(scratch, "model.fttw"), transient=True)

    tokenizer = Tokenizer.from_file(arguments.folder / "tokenizer.json").compile()
    text = arguments.question
    if tokenizer.token_to_id("<|im_start|>") is not None:  # SmolLM and Qwen. Others just continue the text.
        text = f"<|im_start|>user\n{text}<|im_end|>\n<|im_start|>assistant\n"
    prompt = tokenizer.encode(text).ids
    ends = json.loads((arguments.folder / "config.json").read_bytes()).get("eos_token_id")

    decoder = model.decoder(context=len(prompt) + arguments.count)
    stream = tokenizer.decode_stream(skip_special_tokens=True)  # It holds back a token that ends inside a character.
    for token in decoder.generate(prompt, arguments.count, stop=ends if isinstance(ends, list) else [ends]):
        print(stream.step(token) or "", end="", flush=True)
    print()
