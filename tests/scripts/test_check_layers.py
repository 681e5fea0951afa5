"""The layer check accepts what the design allows and names each kind of violation."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECKER = Path(__file__).resolve().parents[2] / "scripts/check_layers.py"


def check(name: str, include: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as root:
        for path, text in ((name, f"// A comment.\n#include {include}\n"), ("runtime/exec/plan.hpp", "")):
            (Path(root) / path).parent.mkdir(parents=True, exist_ok=True)
            (Path(root) / path).write_text(text)
        return subprocess.run([sys.executable, CHECKER, root], capture_output=True, text=True, check=False)


class LayerCheck(unittest.TestCase):
    def test_allowed_includes_pass(self) -> None:
        for name, include in (
            ("runtime/device/a.cpp", '"runtime/noc/card.hpp"'),
            ("runtime/device/store/a.cpp", '"runtime/device/tensor.hpp"'),
            ("runtime/base/a.cpp", "<fttt/status.h>"),
            ("runtime/fake/a.cpp", "<sys/mman.h>"),
            ("kernels/matmul/a.cpp", '"firmware/rt/noc.hpp"'),
        ):
            with self.subTest(name):
                result = check(name, include)
                self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_violations_fail_with_their_place_and_cause(self) -> None:
        for name, include, cause in (
            ("runtime/noc/a.cpp", '"runtime/device/tensor.hpp"', "is not below"),
            ("runtime/noc/b.cpp", "<runtime/exec/plan.hpp>", "is not below"),
            ("runtime/trace/a.hpp", '"runtime/geometry/coord.hpp"', "is not below"),
            ("runtime/fake/a.cpp", '"firmware/abi/queue.hpp"', "sees only"),
            ("firmware/rt/a.cpp", '"runtime/base/result.hpp"', "sees only"),
            ("runtime/device/a.cpp", '"firmware/rt/noc.hpp"', "RISC-V only"),
            ("runtime/base/a.cpp", '"runtime/base/../ops/plan.hpp"', "root-relative"),
            ("loader/a.cpp", '"tests/support/support.hpp"', "root-relative"),
        ):
            with self.subTest(name):
                result = check(name, include)
                self.assertEqual(result.returncode, 1)
                self.assertRegex(result.stderr, f"^{name}:2: .*{cause}")

    def test_a_new_directory_must_be_given_a_layer(self) -> None:
        self.assertIn("has no layer", check("runtime/extra/a.cpp", "<vector>").stderr)
