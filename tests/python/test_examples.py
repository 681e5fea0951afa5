"""Runs the examples that the package installs, and those of its page in the manual."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from common import CHECKPOINT, OnFake, command
from tokenizers import Tokenizer, models, pre_tokenizers

import fttt

EXAMPLES = Path(fttt.__file__).parent / "examples"
ROOT = Path(__file__).parent.parent.parent


class Examples(OnFake):
    def output_of(self, *arguments: str | Path) -> str:
        done = subprocess.run([sys.executable, *arguments], cwd=self.scratch, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout + done.stderr

    def test_those_that_check_themselves(self) -> None:
        for name, verdict in {"tile_program": "agrees", "own_node": "within", "test_faults": "Ran 2 tests"}.items():
            with self.subTest(name):
                self.assertIn(verdict, self.output_of(EXAMPLES / f"{name}.py"))

    def test_chat_prints_the_words_of_the_generated_ids(self) -> None:
        folder = shutil.copytree(CHECKPOINT, self.scratch / "tiny")
        tokenizer = Tokenizer(models.WordLevel({f"w{number}": number for number in range(20)}, unk_token="w0"))
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        tokenizer.save(str(folder / "tokenizer.json"))
        ids = command("ft-generate", self.artifact(), "--tokens", "5,9", "--count", "4")["sequences"][0]["tokens"]
        self.assertNotIn(2, ids)  # That would end the text.
        words = self.output_of(EXAMPLES / "chat.py", folder, "w5 w9", "--count", "4").split()
        self.assertEqual(words, [f"w{number}" for number in ids])

    def test_the_manuals_python(self) -> None:
        shutil.copytree(CHECKPOINT, self.scratch / "SmolLM2-135M-Instruct")
        for page in ("README.md", "docs/python.md"):
            with self.subTest(page):
                blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
                self.assertTrue(blocks)
                self.output_of("-c", "".join(blocks))
