"""cffi builds this module from the C headers; see native/binding.py."""

from typing import Any

ffi: Any
lib: Any
