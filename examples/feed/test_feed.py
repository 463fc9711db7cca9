import io
from datetime import date
from pathlib import Path

import pyarrow.parquet as pq
from python_calamine import CalamineWorkbook

from nifiapi_shim import Runner

HERE = Path(__file__).parent


def test_a_feed_gives_parquet_its_rejected_rows_and_a_report():
    runner = Runner("TableUDF", {"Script File": HERE / "feed.py", "Character Set": "windows-1252"})
    runner.enqueue(HERE / "samples/sales.csv.gz")
    result = runner.run()
    (good,), (rejected,), (report,) = result["success"], result["rejected"], result["report"]

    assert pq.read_table(io.BytesIO(good.content)).to_pydict() == {
        "sale": [1041, 1042, 1044, 1045],
        "day": [date(2024, 3, 14)] * 3 + [date(2024, 3, 15)],
        "shop": ["Köln", "Zürich", "Köln", "Besançon"],
        "item": ["007", "112", "031", "007"],
        "units": [2, None, 40, 1],
        "amount": [12.5, 4.8, 1250.0, 6.25],
    }
    assert rejected.text.splitlines() == [
        "sale,day,shop,item,units,amount,reason",
        "1043,14.03.2024,Zürich,112,1,,no amount",
        '1041,14.03.2024,Köln,007,2,"12,50",sent twice',
    ]
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(report.content)).get_sheet_by_index(0)
    assert sheet.to_python() == [
        ["day", "shop", "amount"],
        [date(2024, 3, 14), "Köln", 1262.5],
        [date(2024, 3, 14), "Zürich", 4.8],
        [date(2024, 3, 15), "Besançon", 6.25],
    ]
