"""Makes the README the manual's first page."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]


def on_files(files: Files, config: Any) -> Files:
    readme = re.sub(r"\]\((?!https?:|#)", "](../", (ROOT / "README.md").read_text())
    files.append(File.generated(config, "index.md", content=readme.replace("](../docs/", "](")))
    return files


def on_page_markdown(markdown: str, **others: Any) -> str:
    # The site holds none of the project's other files. The tests check those links.
    return re.sub(r"\[([^]]+)\]\(\.\./[^)]*\)", r"\1", markdown)
