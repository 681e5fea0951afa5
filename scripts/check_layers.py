"""Checks that every include points to its own component or to a lower layer.

Usage: check_layers.py [ROOT]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A file belongs to the longest directory listed here that holds it.
LAYERS = {
    "firmware/hw": 0,
    "runtime/include": 0,
    "firmware/abi": 1,
    "runtime/base": 1,
    "firmware/rt": 2,
    "runtime/fake": 2,
    "runtime/geometry": 2,
    "runtime/pto": 2,
    "runtime/tensor": 2,
    "runtime/tile": 2,
    "runtime/trace": 2,
    "kernels": 3,
    "runtime/backend": 3,
    "runtime/graph": 3,
    "runtime/library": 4,
    "runtime/noc": 4,
    "runtime/compiler": 5,
    "runtime/device": 5,
    "runtime/exec": 6,
    "runtime/cards": 6,
    "runtime/capi": 7,
    "loader": 8,
    "runtime/decoder": 9,
    "runtime/decoder/capi": 9,
    "runtime/cli": 10,
    "integrations/ggml": 10,
    "loader/cli": 11,
}

# These may include only what is listed, besides themselves.
SEES_ONLY = {
    "firmware/abi": {"firmware/hw"},
    "firmware/rt": {"firmware/hw", "firmware/abi"},
    "kernels": {"firmware/hw", "firmware/abi", "firmware/rt"},
    # The fake is a chip: it must not know what the firmware or the host means by its words.
    "runtime/fake": {"firmware/hw", "runtime/base"},
    # The decoder shows that the public interface is enough to run a model.
    "runtime/decoder": {"runtime/include", "runtime/base"},
    "integrations/ggml": {"runtime/include"},
}
# These need no device, so they see nothing that leads to one.
PURE = {f"runtime/{name}" for name in ("geometry", "tile", "tensor", "pto", "graph", "library", "compiler")}
SEEN_BY_PURE = PURE | {"firmware/hw", "firmware/abi", "runtime/include", "runtime/base"}
WITHIN_A_LAYER = {
    ("runtime/tensor", "runtime/tile"),
    ("runtime/cards", "runtime/exec"),
    ("runtime/decoder/capi", "runtime/decoder"),
}
RISC_V_ONLY = {"firmware/rt", "kernels"}
GENERATED = {"image.inc", "traffic.inc"}  # Data that the build makes.

PRODUCT_DIRECTORIES = ("firmware", "integrations/ggml", "kernels", "loader", "runtime")
SOURCE_SUFFIXES = {".c", ".cpp", ".h", ".hpp", ".inc", ".S"}
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"(?P<quoted>[^"]+)"|<(?P<angled>[^>]+)>)')


def component_of(path: str) -> str | None:
    return max((name for name in LAYERS if path.startswith(name + "/")), key=len, default=None)


def objection(component: str, included: str) -> str | None:
    """Why `component` may not include the root-relative path `included`."""
    target = component_of(included)
    if target is None or ".." in included.split("/"):
        return "it is not the root-relative path of a file in a layer"
    if target == component or (component, target) in WITHIN_A_LAYER:
        return None
    if component in SEES_ONLY and target not in SEES_ONLY[component]:
        return f"{component} sees only {', '.join(sorted(SEES_ONLY[component]))}"
    if target in RISC_V_ONLY and component not in RISC_V_ONLY:
        return f"{target} is for RISC-V only"
    if LAYERS[target] >= LAYERS[component]:
        return f"{target} (layer {LAYERS[target]}) is not below {component} (layer {LAYERS[component]})"
    if component in PURE and target not in SEEN_BY_PURE:
        return f"{component} is pure, and {target} is not"
    return None


def project_include(line: str, root: Path) -> str | None:
    """The path that the line includes, unless it is another project's header."""
    match = INCLUDE.match(line)
    if match is None:
        return None
    if match["quoted"]:
        return None if match["quoted"] in GENERATED else match["quoted"]
    if match["angled"].startswith("fttt/"):
        return "runtime/include/" + match["angled"]
    return match["angled"] if (root / match["angled"]).is_file() else None


def violations(root: Path) -> Iterator[str]:
    for path in sorted(path for directory in PRODUCT_DIRECTORIES for path in (root / directory).rglob("*")):
        if path.suffix not in SOURCE_SUFFIXES:
            continue
        name = path.relative_to(root).as_posix()
        component = component_of(name)
        if component is None:
            yield f"{name}: its directory has no layer in scripts/check_layers.py"
            continue
        for number, line in enumerate(path.read_text().splitlines(), start=1):
            included = project_include(line, root)
            if included and (reason := objection(component, included)):
                yield f"{name}:{number}: may not include {included}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1] if len(sys.argv) > 1 else "."))) or 0)
