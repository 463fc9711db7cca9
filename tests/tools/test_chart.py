import re

from tools import chart

PAGE = """
## Map

| Input | Processor | Rate |
|---|---|---|
| 1 KB | MapUDF | 1,000 FlowFiles/s |
| | `Other` | 4,000 |
| 3 GiB | MapUDF | 160 MiB/s |
"""


def test_bars_are_in_proportion_and_a_lone_figure_is_left_out():
    assert chart.panels(PAGE) == [
        chart.Panel("Map, 1 KB (FlowFiles/s)", {"MapUDF": "1,000", "Other": "4,000"})
    ]
    short, long = map(int, re.findall(r'<rect x.* width="(\d+)"', chart.draw(PAGE)))
    assert long == 4 * short


def test_the_chart_shows_the_figures_of_its_page():
    page = chart.PAGE.read_text()
    assert len(chart.panels(page)) >= 3
    assert chart.CHART.read_text() == chart.draw(page), "run `make chart`"
