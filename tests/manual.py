"""The manual's pages, and the code on them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    """Returns all of a page's code in one language."""
    text = page.read_text("utf-8")
    return "\n".join(re.findall(rf"(?s)```{language}\n(.*?)```", text))
