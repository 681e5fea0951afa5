"""Writing manual pages."""

import re
from pathlib import Path


def roff(text: str) -> str:
    escaped = text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq").replace("`", "\\(ga")
    return re.sub(r"^\.", r"\\&.", escaped, flags=re.MULTILINE)


def roff_paragraph(text: str) -> str:
    """A paragraph with an indented line is a table, and keeps its lines."""
    return f".PP\n.nf\n{roff(text)}\n.fi" if re.search(r"^ ", text, re.MULTILINE) else f".PP\n{roff(text)}"


def roff_title(name: str, section: int, version: str) -> str:
    return f'.TH {roff(name.upper())} {section} "" "libfttt {version}"\n.ad l\n.nh'


def roff_name(name: str, sentence: str) -> str:
    summary = " ".join(sentence.split()).rstrip(".")
    return f".SH NAME\n{roff(name)} \\- {roff(summary)}"


def see_also(pages: list[tuple[str, int]]) -> str:
    return ".SH SEE ALSO\n" + ",\n".join(f".BR {roff(name)} ({section})" for name, section in pages)


def write_page(output: Path, name: str, section: int, lines: list[str]) -> None:
    directory = output / f"man{section}"
    directory.mkdir(parents=True, exist_ok=True)
    text = re.sub(r"^(\.S[HS] .*\n)\.PP\n", r"\1", "\n".join(lines), flags=re.MULTILINE)
    (directory / f"{name}.{section}").write_text(text + "\n")
