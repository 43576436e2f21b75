"""The project's Markdown pages, and the fenced blocks in them."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATTERNS = ["*.md", "docs/*.md", "samples/*/README.md", "tools/**/README.md"]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for pattern in PATTERNS
    for path in sorted(ROOT.glob(pattern))
}
FENCE = re.compile(r"^ *```(?P<language>\w*)\n(?P<text>.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    page: str
    line: int  # Of its first line of text.
    language: str
    text: str
    is_quoted: bool  # "From `FILE`:" stands above it.

    def __str__(self):
        return f"{self.page}:{self.line}"


BLOCKS = [
    Block(
        page,
        text.count("\n", 0, found.start("text")) + 1,
        found["language"],
        textwrap.dedent(found["text"]),
        re.search(r"^From `\S+`:\n\n\Z", text[: found.start()], re.MULTILINE) is not None,
    )
    for page, text in PAGES.items()
    for found in FENCE.finditer(text)
]


def prose_of(page):
    return FENCE.sub("", PAGES[page])
