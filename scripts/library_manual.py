"""Makes the pages of section 3 from the C headers: one for each header, which its functions' names lead to."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from roff import roff, roff_name, roff_title, see_also, write_page

ROOT = Path(__file__).resolve().parent.parent
HEADERS = ROOT / "runtime/include/fttt"
EXAMPLES = {"decoder": "generate.c", "launch": "multiply.c"}
LINE_WIDTH = 72
COMMENT = r"/\*(?:(?!\*/).)*\*/"
# With the comments that lead and follow it.
DECLARATION = re.compile(
    rf"(?P<note>/\* (?:(?!\*/).)*\*/)|(?P<lead>{COMMENT})?\s*"
    rf"(?P<code>#define [^\n]*|\w[^;{{/]*(?:\{{(?P<body>(?:{COMMENT}|[^}}])*)\}}[^;]*)?;)",
    re.DOTALL,
)


@dataclass
class Declaration:
    code: str  # On one line, without a body. It is empty for a comment that stands alone.
    comment: str
    members: list["Declaration"]

    @property
    def is_function(self) -> bool:
        return self.code.startswith("FT_TT_API")

    @property
    def name(self) -> str:
        """Empty for an enumeration that has none."""
        found = re.search(r"\(\*(\w+)\)\(|(\w+)\(|#define (\w+)|(\w+);", self.code)
        return next(filter(None, found.groups())) if found else ""


def text_of(comment: str | None) -> str:
    """Paragraphs are separated by one line feed."""
    lines = re.sub(r"^\s*(/\*+<?|\*(?!/))|\*/$", "", comment or "", flags=re.MULTILINE)
    return "\n".join(" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", lines.strip()))


def members_of(body: str, separator: str) -> Iterator[Declaration]:
    lead, tail = r"/\*(?!\*<)(?:(?!\*/).)*\*/", r"/\*\*<(?:(?!\*/).)*\*/"
    pattern = rf"({lead})?\s*(\w[^{separator}/]*){separator}?\s*({tail})?"
    for before, code, after in re.findall(pattern, body, flags=re.DOTALL):
        if before.startswith("/* "):
            yield Declaration("", text_of(before), [])
            before = ""
        yield Declaration(" ".join(code.split()), text_of(before or after), [])


def declarations_of(source: str) -> Iterator[Declaration]:
    source = re.sub(r"#ifdef __cplusplus\n.*?#endif\n", "", source, flags=re.DOTALL)
    source = re.sub(r"^#(ifndef|endif|include|define FTTT_|define FT_TT_API).*\n", "", source, flags=re.MULTILINE)
    for found in DECLARATION.finditer(source):
        if found["note"]:
            yield Declaration("", text_of(found["note"]), [])
            continue
        code, body = found["code"], found["body"] or ""
        members = list(members_of(body, "," if "enum" in code.partition("{")[0] else ";"))
        yield Declaration(" ".join(code.replace(body, "").split()), text_of(found["lead"]), members)


def prose(text: str) -> str:
    """Arguments are in italics, and the library's names in bold."""
    marked = re.sub(r"\\\(ga(.*?)\\\(ga", r"\\fI\1\\fR", roff(text))
    return re.sub(r"\b(ft_tt_\w+|FT_TT_\w+)", r"\\fB\1\\fR", marked).replace("\n", "\n.PP\n")


def sentence(text: str) -> str:
    """A field's comment is a phrase, which may start with a name."""
    if re.match(r"(a|[a-z]{2,})([ ,;:]|$)", text):
        text = text[0].upper() + text[1:]
    return text if text.endswith(".") or not text else text + "."


def prototype(code: str) -> str:
    """Broken only between parameters."""
    unbroken = re.sub(r"(?<!,) ", "~", code.removeprefix("FT_TT_API "))
    lines = textwrap.wrap(unbroken, LINE_WIDTH, subsequent_indent=" " * 8, break_long_words=False)
    return ".nf\n\\fB" + roff("\n".join(lines).replace("~", " ")) + "\\fR\n.fi"


def describe_call(call: Declaration) -> list[str]:
    does, _, returns = call.comment.partition("@return")
    lines = [f".SS {call.name}", prototype(call.code), ".PP", prose(does.strip())]
    return [*lines, ".PP", "Returns " + prose(returns.strip())] if returns else lines


def describe_members(members: list[Declaration]) -> list[str]:
    lines = []
    for member in members:
        if not member.code:
            lines += [".PP", prose(member.comment)]
        else:
            meaning = "Its own sizeof, which the caller sets." if member.code == "uint32_t size" else member.comment
            lines += [".TP 4", f"\\fB{roff(member.code)}\\fR", prose(sentence(meaning)) or "\\&"]
    return lines


def describe_type(type_: Declaration) -> list[str]:
    if "(*" in type_.code:
        return describe_call(type_)
    lines = [f".SS {type_.name}", prose(type_.comment)]
    if not type_.members:
        lines += [".PP", prototype(type_.code)]
    return lines + describe_members(type_.members)


def describe_constants(constants: Declaration) -> list[str]:
    if constants.members:
        return [".PP", prose(constants.comment), *describe_members(constants.members)]
    return describe_members(
        [Declaration(constants.code.replace(" ", " = ", 2)[len("#define = ") :], constants.comment, [])]
    )


def header_page(header: Path, version: str) -> tuple[list[str], list[str]]:
    """The page's lines, and the functions that it describes."""
    overview, *declarations = declarations_of(header.read_text())
    functions = [each for each in declarations if each.is_function]
    name = f"libfttt-{header.stem}"
    lines = [roff_title(name, 3, version), roff_name(name, overview.comment.split("\n")[0].split(". ")[0])]
    lines += [".SH SYNOPSIS", f".B #include <fttt/{header.name}>", *([".PP"] if functions else [])]
    lines += [prototype(function.code) for function in functions]
    lines += [".SH DESCRIPTION", prose(overview.comment)]
    sections: dict[str, list[str]] = {"FUNCTIONS": [], "TYPES": [], "CONSTANTS": []}
    for each in declarations:
        if not each.code:
            sections["FUNCTIONS"] += [".PP", prose(each.comment)]
        elif each.is_function:
            sections["FUNCTIONS"] += describe_call(each)
        elif each.code.startswith("typedef"):
            sections["TYPES"] += describe_type(each)
        else:
            sections["CONSTANTS"] += describe_constants(each)
    for heading, section in sections.items():
        lines += [f".SH {heading}", *filter(None, section)] if section else []
    if functions:
        returns = (
            "A function that returns int gives FT_TT_OK, or a negative status whose message ft_tt_last_error() has."
        )
        lines += [".SH RETURN VALUE", prose(returns)]
    if example := EXAMPLES.get(header.stem):
        lines += [".SH EXAMPLES", ".nf", roff((ROOT / "examples" / example).read_text().rstrip()), ".fi"]
    return [*lines, see_also([("libfttt", 3)])], [function.name for function in functions]


def write_library_pages(output: Path, version: str, commands: list[str]) -> None:
    for header in sorted(set(HEADERS.glob("*.h")) - {HEADERS / "fttt.h"}):
        name = f"libfttt-{header.stem}"
        lines, functions = header_page(header, version)
        write_page(output, name, 3, lines)
        for function in functions:
            write_page(output, function, 3, [f".so man3/{name}.3"])
    # `make install` fills in the directories that this one names.
    overview = (ROOT / "packaging/libfttt.3.in").read_text().rstrip()
    page = [roff_title("libfttt", 3, version), overview, see_also([(name, 1) for name in commands])]
    (output / "libfttt.3.in").write_text("\n".join(page) + "\n")
