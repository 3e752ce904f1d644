"""The README and the pages under docs/, taken apart."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def blocks(text, language="sh"):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def sections(page):
    """The text under each second-level heading. What comes before the first has the title ''."""
    parts = ["", *re.split(r"^## (.*)\n", page.read_text(), flags=re.MULTILINE)]
    return dict(zip(parts[::2], parts[1::2], strict=True))
