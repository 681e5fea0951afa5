"""Tells cffi how to build fttt._native. Every declaration is read from the library's own headers."""

import re
from pathlib import Path

from cffi import FFI

# Relative to the project's root, from which setuptools runs this.
NATIVE = Path("integrations/python/native")
INCLUDE = Path("runtime/include")

# These can wait for the card. Each gets a twin, watched_NAME(device, ...), in which Ctrl-C interrupts the device.
WAITING = [
    "cache_read",
    "cache_write",
    "decoder_feed",
    "launch_traced_with_scalars",
    "launch_with_scalars",
    "tensor_read",
    "tensor_write",
    "wait",
    "weight_read_rows",
]

CALLBACKS = """
extern "Python" int on_progress(void*, uint32_t, uint64_t, uint64_t);
extern "Python" int on_rows(void*, uint64_t, uint32_t, float*);
extern "Python" int on_model(void*, const ft_tt_model_info*);
"""


def declarations(header: Path, seen: set[Path]) -> str:
    """The header and those that it includes, without what cffi cannot parse."""
    if header in seen:
        return ""
    seen.add(header)
    text = re.sub(r"/\*.*?\*/|#ifdef __cplusplus.*?#endif", "", header.read_text(), flags=re.DOTALL)
    included = [declarations(INCLUDE / name, seen) for name in re.findall(r"#include <(fttt/.+)>", text)]
    text = re.sub(r"^#(?!define \w+ \d+u?$).*", "", text, flags=re.MULTILINE)
    return "".join(included) + text.replace("FT_TT_API ", "")


def watched_twin(name: str, interface: str) -> tuple[str, str]:
    """Its prototype and its body."""
    (parameters,) = re.findall(rf"int ft_tt_{name}\((.*?)\);", interface, flags=re.DOTALL)
    arguments = ", ".join(re.findall(r"(\w+)\s*(?:,|$)", parameters))
    body = f"""{{
      const bool watching = watch_for_ctrl_c(watched);
      const int status = ft_tt_{name}({arguments});
      if (watching) stop_watching();
      return status;
    }}"""
    return f"int watched_{name}(ft_tt_device* watched, {parameters})", body


interface = declarations(NATIVE / "support.h", set())
twins = [watched_twin(name, interface) for name in WAITING]

builder = FFI()
builder.cdef(interface + CALLBACKS + "".join(f"{prototype};\n" for prototype, _ in twins))
builder.set_source(
    "fttt._native",
    '#include "support.h"\n#include "interrupt.h"\n' + "\n".join(f"static {head} {body}" for head, body in twins),
    sources=[str(NATIVE / "support.c")],
    include_dirs=[str(INCLUDE), str(NATIVE)],
    libraries=[":libfttt.so.0"],
    extra_compile_args=["-O1", "-g0", "-fvisibility=hidden"],
    extra_link_args=["-Wl,-rpath,$ORIGIN/lib"],
)
