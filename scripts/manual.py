"""Makes the manual pages and commands.md from the commands' help and the public headers.

Usage: manual.py VERSION OUTPUT_DIRECTORY COMMAND...
"""

import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from library_manual import write_library_pages
from roff import roff, roff_name, roff_paragraph, roff_title, see_also, write_page

COMMON_OPTIONS = ("-h, --help", "--version", "--json")
EXIT_STATUS = (
    "The exit status is 0 on success, 1 for a failure, whose cause is one line on standard error, "
    "and 2 for wrong usage. A failed run leaves no partial output file."
)


@dataclass
class Entry:
    term: str
    meaning: str


@dataclass
class Help:
    name: str
    paragraphs: list[str]
    usage: str
    sections: dict[str, list[Entry]]
    subcommands: list["Help"] = field(default_factory=list)

    def arguments(self) -> list[Entry]:
        return self.sections.get("Arguments", []) + self.sections.get("Options", [])

    def own_arguments(self) -> list[Entry]:
        return [entry for entry in self.arguments() if entry.term not in COMMON_OPTIONS]


def parse_sections(text: str) -> dict[str, list[Entry]]:
    """A heading is flush left, an entry is indented by two, and deeper lines continue its meaning."""
    sections: dict[str, list[Entry]] = {}
    entries: list[Entry] = []
    for line in filter(str.strip, text.splitlines()):
        if not line.startswith(" "):
            entries = sections.setdefault(line.rstrip(":"), [])
        elif line.startswith("   "):
            entries[-1].meaning = f"{entries[-1].meaning} {line.strip()}".strip()
        else:
            term, _, meaning = line.strip().partition("  ")
            if tight := re.fullmatch(r"(-\S+ \S+) (.+)", term):  # An option that just fills its column.
                term, meaning = tight.groups()
            entries.append(Entry(re.sub(r"^(-\w),--", r"\1, --", term), meaning.strip()))
    return sections


def read_help(command: Path, *words: str) -> Help:
    text = subprocess.run([command, *words, "--help"], check=True, capture_output=True, text=True).stdout
    description, _, rest = text.partition("Usage: ")
    usage, _, rest = rest.partition("\n")
    page = Help(" ".join([command.name, *words]), description.strip().split("\n\n"), usage, parse_sections(rest))
    page.subcommands = [read_help(command, *words, entry.term) for entry in page.sections.get("Subcommands", [])]
    return page


def roff_entries(entries: list[Entry]) -> list[str]:
    return [f".TP\n\\fB{roff(entry.term)}\\fR\n{roff(entry.meaning)}" for entry in entries]


def command_page(page: Help, version: str, others: list[str]) -> list[str]:
    lines = [roff_title(page.name, 1, version), roff_name(page.name, page.paragraphs[0])]
    lines += [".SH SYNOPSIS", roff(page.usage), ".SH DESCRIPTION", *map(roff_paragraph, page.paragraphs)]
    lines += [".SH OPTIONS", *roff_entries(page.arguments())]
    for subcommand in page.subcommands:
        lines += [f".SS {roff(subcommand.usage)}", *map(roff_paragraph, subcommand.paragraphs)]
        lines += roff_entries(subcommand.own_arguments())
    lines += [".SH EXIT STATUS", roff(EXIT_STATUS), ".SH EXAMPLES", *roff_entries(page.sections["Examples"])]
    return [*lines, see_also([*((name, 1) for name in others if name != page.name), ("libfttt", 3)])]


def markdown_section(page: Help, level: str) -> list[str]:
    blocks = [f"{level} {page.name}", f"    {page.usage}"]
    blocks += [f"```\n{text}\n```" if re.search(r"^ ", text, re.MULTILINE) else text for text in page.paragraphs]
    rows = [(f"`{entry.term}`", entry.meaning) for entry in page.own_arguments()]
    if rows:
        cells = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in rows]
        blocks.append("\n".join(f"| {row} |" for row in ["Argument | Meaning", "--- | ---", *cells]))
    if level == "##":
        examples = [f"# {entry.meaning}\n{entry.term}" for entry in page.sections["Examples"]]
        blocks.append("\n".join(["```sh", *examples, "```"]))
    for subcommand in page.subcommands:
        blocks += markdown_section(subcommand, level + "#")
    return blocks


def commands_markdown(pages: list[Help]) -> str:
    index = [f"| [`{page.name}`](#{page.name}) | {' '.join(page.paragraphs[0].split())} |" for page in pages]
    blocks = [
        "<!-- `make docs` writes this page from the commands' help. -->\n# Commands",
        "\n".join(["| Command | Purpose |", "| --- | --- |", *index]),
        "Every command takes `--help`, `--version`, and `--json` for one JSON object on standard output.\n"
        "Progress goes to standard error, and only on a terminal.",
        EXIT_STATUS,
    ]
    return "\n\n".join(blocks + [block for page in pages for block in markdown_section(page, "##")]) + "\n"


def main(version: str, output: Path, commands: list[Path]) -> None:
    pages = [read_help(command) for command in sorted(commands, key=lambda path: path.name)]
    names = [page.name for page in pages]
    for page in pages:
        write_page(output, page.name, 1, command_page(page, version, names))
    write_library_pages(output, version, names)
    (output / "commands.md").write_text(commands_markdown(pages))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), [Path(name) for name in sys.argv[3:]])
