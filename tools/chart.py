"""`python -m tools.chart` draws the benchmarks' chart from the tables on their page."""

import html
import re
from dataclasses import dataclass, field
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"
CHART = PAGE.parent / "images/benchmarks.svg"

_WIDTH, _LABELS, _LONGEST, _ROW = 760, 290, 380, 26
_OURS, _OTHERS = "#1565c0", "#9aa5b1"


@dataclass
class Panel:
    title: str
    rates: dict[str, str] = field(default_factory=dict)  # by processor, as the page writes them


def panels(page: str) -> list[Panel]:
    """One for each comparison in a table that has a column Processor, with the rate next to it."""
    found = []
    for section in page.split("\n## ")[1:]:
        for table in re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE):
            header, _, *rows = [
                [cell.strip() for cell in line.replace("`", "").split("|")[1:-1]]
                for line in table.splitlines()
            ]
            if "Processor" not in header:
                continue
            column = header.index("Processor")
            for row in rows:
                rate, _, unit = row[column + 1].partition(" ")
                if row is rows[0] or any(row[:column]):
                    subject = ", ".join([section.partition("\n")[0], *row[:column]])
                    found.append(Panel(f"{subject} ({unit or header[column + 1].lower()})"))
                found[-1].rates[row[column]] = rate
    return [panel for panel in found if len(panel.rates) > 1]


def draw(page: str) -> str:
    shapes, y = [], 0
    for panel in panels(page):
        y += _ROW + 10
        shapes.append(_text(16, y, panel.title, 'font-weight="bold"'))
        values = {name: float(rate.replace(",", "")) for name, rate in panel.rates.items()}
        for name, value in values.items():
            y += _ROW
            length = max(1, round(_LONGEST * value / max(values.values())))
            colour = _OURS if "UDF" in name else _OTHERS
            shapes += [
                _text(_LABELS - 8, y, name, 'text-anchor="end"'),
                f'<rect x="{_LABELS}" y="{y - 14}" width="{length}" height="18" fill="{colour}"/>',
                _text(_LABELS + length + 8, y, panel.rates[name]),
            ]
    size = f'width="{_WIDTH}" height="{y + _ROW}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {_WIDTH} {y + _ROW}"',
            'font-family="sans-serif" font-size="13">',
            f'<rect {size} fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _text(x: int, y: int, text: str, style: str = 'text-anchor="start"') -> str:
    return f'<text x="{x}" y="{y}" {style}>{html.escape(text, False)}</text>'


if __name__ == "__main__":
    CHART.write_text(draw(PAGE.read_text()))
