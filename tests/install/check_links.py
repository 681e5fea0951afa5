"""Checks that every relative link of the installed manual leads to a file, and to a heading if it names one.

Usage: check_links.py DIRECTORY
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path


def text_of(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.+)", text_of(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(directory: Path) -> Iterator[str]:
    pages = sorted(directory.rglob("*.md"))
    if not pages:
        yield f"{directory} has no pages"
    for page in pages:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                yield f"{page.name}: {path}#{anchor}"


if __name__ == "__main__":
    sys.exit("\n".join(broken_links(Path(sys.argv[1]))) or 0)
