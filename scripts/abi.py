"""Prints the library's binary interface: symbols, prototypes, struct layouts and constants.

Usage: abi.py INCLUDE_DIRECTORY SHARED_LIBRARY

It fails if the headers declare a function that the library lacks, or the reverse.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CLANG = "clang"
Node = dict[str, Any]


def output_of(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def children(node: Node, kind: str) -> list[Node]:
    return [child for child in node.get("inner", []) if child["kind"] == kind]


def public(nodes: list[Node]) -> list[Node]:
    return [node for node in nodes if node.get("name", "").lower().startswith("ft_tt_")]


def exported_versions(library: Path) -> dict[str, str]:
    """Each symbol's version node. The nodes themselves are absolute symbols, which are left out."""
    rows = [line.split() for line in output_of("nm", "--dynamic", "--defined-only", library).splitlines()]
    symbols = [name.partition("@@") for _, kind, name in rows if kind != "A"]
    return {name: version for name, _, version in symbols}


def probes(tree: Node, macros: str) -> Iterator[str]:
    """C statements that print what only the compiler can work out."""
    for record in public(children(tree, "RecordDecl")):
        struct = f"{record['tagUsed']} {record['name']}"
        if record.get("completeDefinition"):
            yield f'printf("{struct}: %zu bytes, aligned to %zu\\n", sizeof({struct}), _Alignof({struct}));'
        for member in children(record, "FieldDecl"):
            line = f"{struct}.{member['name']}: at %zu, {member['type']['qualType']}"
            yield f'printf("{line}\\n", offsetof({struct}, {member["name"]}));'
    enums = children(tree, "EnumDecl")
    constants = [node["name"] for enum in enums for node in public(children(enum, "EnumConstantDecl"))]
    constants += re.findall(r"^#define (FT_TT_(?!API\b)\w+) \S", macros, re.MULTILINE)
    for name in sorted(constants):
        as_text = re.search(rf'^#define {name} "', macros, re.MULTILINE)
        conversion, value = ("%s", name) if as_text else ("%lld", f"(long long){name}")
        yield f'printf("constant {name}: {conversion}\\n", {value});'


def describe(include: Path, library: Path) -> list[str]:
    source = "".join(f"#include <fttt/{header.name}>\n" for header in sorted(include.glob("fttt/*.h")))
    compiler = [CLANG, "-std=c11", f"-I{include}", "-xc", "-"]
    tree = json.loads(output_of(*compiler, "-fsyntax-only", "-Xclang", "-ast-dump=json", stdin=source))

    versions = exported_versions(library)
    functions = {node["name"]: node["type"]["qualType"] for node in public(children(tree, "FunctionDecl"))}
    if unmatched := functions.keys() ^ versions.keys():
        sys.exit(f"declared or exported, but not both: {', '.join(sorted(unmatched))}")
    lines = [f"function {name}@{versions[name]}: {type_}" for name, type_ in functions.items()]
    lines += [f"typedef {node['name']}: {node['type']['qualType']}" for node in public(children(tree, "TypedefDecl"))]

    body = "\n".join(probes(tree, output_of(*compiler, "-E", "-dM", stdin=source)))
    with tempfile.TemporaryDirectory() as scratch:
        program = f"{source}#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{body}\n}}\n"
        output_of(*compiler, "-o", f"{scratch}/probe", stdin=program)
        return sorted(lines) + output_of(f"{scratch}/probe").splitlines()


if __name__ == "__main__":
    print("\n".join(describe(Path(sys.argv[1]), Path(sys.argv[2]))))
