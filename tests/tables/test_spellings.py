"""One decision for each column of text, whether it is inferred, declared or annotated."""

import json
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nifi_udf import ContentError, FlowFile, formats
from nifi_udf.formats.arrays import shortcuts
from nifi_udf.formats.arrays.spellings import Conventions
from nifi_udf.formats.arrays.text import in_microseconds
from nifi_udf.formats.arrays.unsettled import moments_of
from nifi_udf.formats.common import Options
from nifi_udf.formats.table import Table
from tests.tables.test_excel import workbook

CHRISTMAS, SPRING = date(2023, 12, 25), date(2024, 4, 3)


def column(texts, kind=None, times=1, separator=";", **conventions):
    rows = [f'"{each}"{separator}x' for each in texts.split("|")] * times
    content = "\n".join([f"v{separator}w", *rows])
    stored = formats.CSV.read([FlowFile(content)], Options(separator, 1))
    table = Table(stored, kind and {"v": pa.type_for_alias(kind)}, Conventions(**conventions))
    return table.load(["v"])["v"]


def typed(values):
    return [(each, type(each)) for each in values]


SPELLINGS = [
    ("1|-2|+49", [1, -2, 49]),
    ("  9| 100 ", [9, 100]),
    ("9|.5|5.|inf", [9.0, 0.5, 5.0, float("inf")]),
    ("1.5E3|1e-07", [1500.0, 1e-07]),
    ("9|NA|null|#N/A|-|", [9, *[None] * 5]),
    ("1,5|1.250", [1.5, 1250.0]),
    ("1.250|0.5", [1.25, 0.5]),
    ("1,200,000|12,34,567|1,200", [1200000, 1234567, 1200]),
    ("2.480,75|1\u00a0234,5|1'000", [2480.75, 1234.5, 1000.0]),
    ("\u22125|(6)|7-|\uff18", [-5, -6, -7, 8]),
    ("$9|-$1,200.50|($3)", [9.0, -1200.5, -3.0]),
    ("5,50 kr|kr. 7|-1\u00a0200\u00a0kr", [5.5, 7.0, -1200.0]),
    ("CHF 1'200.50|15.\u2013 CHF", [1200.5, 15.0]),
    ("R$ 9,90|R$ -", [9.9, 0.0]),
    ("15,-|1.250,-- €| -   € ", [15, 1250, 0]),
    ("05.50|12|-007.25", [5.5, 12.0, -7.25]),
    ("24.03.04|2024. 04. 03.", [date(2004, 3, 24), SPRING]),
    ("25/12/23|3/4/24", [CHRISTMAS, SPRING]),
    ("12,5 %|100%|7%", [0.125, 1.0, 0.07]),
    ("12345678901234567.89|1", [Decimal("12345678901234567.89"), Decimal(1)]),
    ("9007199254740993|0.5", [Decimal(9007199254740993), Decimal("0.5")]),
    ("true|FALSE|NA", [True, False, None]),
    ("25/12/2023|3/4/2024", [CHRISTMAS, SPRING]),
    ("12/25/23|4/3/24", [CHRISTMAS, SPRING]),
    ("03.04.2024|2023/12/25", [SPRING, CHRISTMAS]),
    ("25-Dec-23|April 3rd, 2024|Wed, 3 Apr 2024", [CHRISTMAS, SPRING, SPRING]),
    ("2024-02-29|2024-02-29T10:00", [datetime(2024, 2, 29), datetime(2024, 2, 29, 10)]),
    (
        "12/25/2023 12:05 AM|4/3/2024 2:40:01 pm",
        [datetime(2023, 12, 25, 0, 5), datetime(2024, 4, 3, 14, 40, 1)],
    ),
    ("\u20135|3", [-5, 3]),
    ("2023-12-25|0000-00-00", [CHRISTMAS, None]),
    (
        "Tue Mar  5 14:00:00 2024|20240305T140000|2024-03-05-14.00.00.000000|5 Mar 2024 2 PM"
        "|05-MAR-24 02.00.00.000000 PM|March 5, 2024 at 2:00 PM",
        [datetime(2024, 3, 5, 14)] * 6,
    ),
    ("Jan 2024|January, 2024|JAN-2024|enero de 2024|janv. 2024", [date(2024, 1, 1)] * 5),
    (
        "Montag, 25. Dezember 2023|25 décembre 2023|25 de diciembre de 2023|25-dic-23"
        "|25 декабря 2023 \u0433.|25DEC2023|2023-Dec-25|25th of December 2023",
        [CHRISTMAS] * 8,
    ),
    ("4. März 2024|1er août 2024", [date(2024, 3, 4), date(2024, 8, 1)]),
    ("9999-12-31T23:59:59.9999999", [datetime.max]),
    ("9:15 AM|14:40:00.5", [time(9, 15), time(14, 40, 0, 500000)]),
    ("9:30:00|26:30:00", [timedelta(hours=9.5), timedelta(hours=26.5)]),
]


@pytest.mark.parametrize(("texts", "values"), SPELLINGS, ids=[texts for texts, _ in SPELLINGS])
@pytest.mark.parametrize("times", [1, 70])
def test_the_one_reading_that_fits_is_used(texts, values, times):
    assert typed(column(texts, times=times).to_pylist()) == typed(values * times)


ZONED = [
    (
        "2024-03-01T23:30:00-05:00|2024-03-02 04:30 UTC",
        [datetime(2024, 3, 2, 4, 30, tzinfo=timezone.utc)] * 2,
    ),
    (
        "05/Mar/2024:15:00:00 +0100|Tue Mar 5 14:00:00 UTC 2024|2024/03/05 15:00:00 GMT+1"
        "|2024-03-05T15:00:00+01:00[Europe/Paris]|Tue Mar 05 2024 09:00:00 GMT-0500",
        [datetime(2024, 3, 5, 14, tzinfo=timezone.utc)] * 5,
    ),
    (
        "2024-03-05 14:00 UTC|2024-03-05 15:00:00 CET|5/3/2024 9:00 AM EST|5.3.2024 15:00 Uhr MEZ"
        "|Tue Mar 5 06:00:00 PST 2024|2024-03-05 14:00:00 +0000 UTC|2024-03-05 19:30 GMT+5:30"
        "|2024-03-05 23:00 Asia/Tokyo|Tue Mar 05 2024 09:00:00 GMT-0500 (Eastern Standard Time)",
        [datetime(2024, 3, 5, 14, tzinfo=timezone.utc)] * 9,
    ),
    (
        "2024-10-27 02:30 CEST|2024-10-27 02:30 CET",
        [datetime(2024, 10, 27, hour, 30, tzinfo=timezone.utc) for hour in (0, 1)],
    ),
]


@pytest.mark.parametrize(("texts", "values"), ZONED, ids=[texts for texts, _ in ZONED])
@pytest.mark.parametrize("times", [1, 70])
def test_a_time_with_a_zone_is_the_right_moment(texts, values, times):
    moments = moments_of(column(texts, times=times)).cast(pa.timestamp("us", "UTC"))
    assert moments.to_pylist() == values * times


@pytest.mark.parametrize(
    "names",
    [
        "January February March April May June July August September October November December",
        "Jan. Feb. März Apr. Mai Juni Juli Aug. Sept. Okt. Nov. Dez.",
        "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
        "ene feb mar abr may jun jul ago sep oct nov dic",
        "jan fev março abr maio junho julho ago set out nov dez",
        "gen feb mar apr mag giu lug ago set ott nov dic",
        "januari februari mrt april mei juni juli augustus september oktober november december",
        "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
    ],
)
def test_the_months_in_several_languages(names):
    days = column("|".join(f"5 {name} 2024" for name in names.split())).to_pylist()
    assert days == [date(2024, month, 5) for month in range(1, 13)]


def test_nanoseconds_are_kept_until_python_gets_them():
    moments = column("2024-03-01T08:00:00.123456789")
    assert moments.cast(pa.int64())[0].as_py() % 10**9 == 123456789
    assert in_microseconds(moments)[0].as_py() == datetime(2024, 3, 1, 8, 0, 0, 123456)


@pytest.mark.parametrize(
    "texts",
    [
        *[
            "1|007",
            "1|2|3A",
            "1|0x1F",
            "12E3|7E1",
            "1|" + "9" * 20,
            "1|" + "9" * 19,
            "1.2.10|1.3.11",
        ],
        *["+15555550100|+15555550101", "612 345 678", "020 7946 0958", "192.168.100.200"],
        *["EU|NA|AS", "NA", "8|S|M", "true|false|maybe", "2023-02-29", "5²"],
        *["CAD100|CAD200", "40-11-18|60-01-02", "EUR|USD"],
        *["100CR|200CR", "CR 12|CR 13", "DES-2001|DES-2002", "1/2024|13/2024", "12SET24"],
        *["Budget 2024", "Jan|Feb", "2024-03-05 14:00 started", "Jan 24|Ada|Al"],
    ],
)
def test_codes_and_words_stay_text(texts):
    assert column(texts).to_pylist() == texts.split("|")


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("900|1.250", "'1.250' in line 3, which may be 1.250 or 1250; set Decimal Separator"),
        ("1,250", "'1,250' in line 2.*Decimal Separator"),
        ("1.5|2,5", "'2,5' in line 3.*Decimal Separator"),
        (
            "1/1/2024|03/04/2024",
            "'03/04/2024' in line 3, which may be 2024-03-04 or 2024-04-03.*Date Format",
        ),
        ("25/12/2023|12/25/2023", "'12/25/2023' in line 3.*Date Format"),
        ("25/12/55", "1955-12-25 or 2055-12-25"),
        ("9|about 5|100", "'about 5' in line 3, among numbers.*Input Schema"),
        ("2024-01-01|2024-01-02|2023-02-29", "'2023-02-29' in line 4, among dates"),
        ("none yet|" * 5 + "1|2|3|4|5|6", "'none yet' in line 2, among numbers"),
        ("9.00 DR|100.00 CR", "'9.00 DR' in line 2, and a credit is.*Input Schema"),
        ("9.00|1,100.00Cr|5.00", "'1,100.00Cr' in line 3, and a credit is"),
        ("2024-03-05 14:00 CST", "zone gives no sure offset"),
        ("2024-01-05 14:00 EST|2024-07-05 14:00 EST", "line 3, whose zone"),
        ("2024-10-27 02:30 Europe/Paris", "whose zone"),
        ("9:00 AM ET|10:00 AM ET", "whose zone"),
        ("Jan-24|Feb-24", "lacks a day or a year; set Date Format"),
        ("12/2023|01/2024", "may be a month; set Date Format"),
        ("Q4 2023|Q1 2024", "quarters"),
        ("4 marca 2024|5 listopada 2024", "month or day is unknown"),
        ("$9|€100", "another unit"),
        ("9 SEK|100 NOK", "another unit"),
        ("24-03-04|24-03-25", "2004-03-24 or 2024-03-04.*Date Format"),
        ("24/03/04 10:00", "2004-03-24T10:00:00 or 2024-03-04T10:00:00"),
        ("2024-01-01T10:00Z|2024-01-01T10:00", "only some times have a zone"),
    ],
)
def test_a_doubt_names_the_value_its_line_and_what_settles_it(texts, message):
    with pytest.raises(ContentError, match=f"The column 'v' has .*{message}"):
        str(column(texts)[0].as_py())


def test_the_file_or_a_property_settles_it():
    assert column("1.250", separator=",").to_pylist() == [1.25]
    assert column("1,250", separator=",").to_pylist() == [1250]
    assert column("1,250|1,5", separator=",").to_pylist() == [1.25, 1.5]
    assert column("1.250", decimal=",").to_pylist() == [1250]
    assert column("03/04/2024|2023-12-25", date_format="%d/%m/%Y").to_pylist() == [
        SPRING,
        CHRISTMAS,
    ]
    assert column("4/3/24 9:00", date_format="%m/%d/%Y").to_pylist() == [datetime(2024, 4, 3, 9)]
    assert column("Jan-24", date_format="%b-%y").to_pylist() == [date(2024, 1, 1)]
    assert column("01/2024", date_format="%m/%Y").to_pylist() == [date(2024, 1, 1)]
    assert column("25122023|03042024", date_format="%d%m%Y").to_pylist() == [CHRISTMAS, SPRING]


def test_date_format_says_where_a_short_year_stands():
    assert column("24-04-03", date_format="%y-%m-%d").to_pylist() == [SPRING]
    assert column("25-12-23", date_format="%d/%m/%Y").to_pylist() == [CHRISTMAS]


@pytest.mark.parametrize("times", [1, 70])
def test_commas_between_cells_don_t_give_money_three_decimals(times):
    for texts in ("1.250 €|980 €", "€980|1.250", "1,250 EUR|1.250 EUR"):
        with pytest.raises(ContentError, match="or 1250; set Decimal Separator"):
            str(column(texts, times=times, separator=",")[0].as_py())
    for texts, first in {"$1,250|$980": 1250, "$3.459|$3.5": 3.459, "1.250%": 0.0125}.items():
        assert column(texts, times=times, separator=",")[0].as_py() == first


def test_a_declared_type_takes_the_same_spellings_and_codes_too():
    assert column("007|NA|1.250,00|+15555550100", "int64").to_pylist() == [
        7,
        None,
        1250,
        15555550100,
    ]
    assert column("20231225|3.4.2024 0:00", "date32").to_pylist() == [CHRISTMAS, SPRING]
    assert column("1|no|TRUE", "bool").to_pylist() == [True, False, True]
    with pytest.raises(ContentError, match=r"can't be read as double.*'1\.5'"):
        column("1.5", "double", decimal=",")


NUMBERS = [
    "7",
    "1.250",
    "0.125",
    "1,250",
    "0,125",
    "12,50",
    " 1.234,5",
    "-1,234.5",
    "+3",
    "5%",
    "NA",
]
NUMBERS += [
    "007",
    "1,2,3",
    "9" * 19,
    "1" * 19,
    "many",
    "",
    "05.50",
    "15,-",
    "1.250 kr",
    "$-",
    "7.00 CR",
]
DATES = [
    "3/4/2024",
    "13/4/2024 9:00",
    "13/4/2024 29:00",
    "4/13/2024 1:00 PM",
    "2024-04-13 10:00:00",
]
DATES += ["2024-04-13T10:00:00Z", "2024-04-13T10:00:00.1234567", "2024-02-30", "2024-02-29", "NA"]
DATES += ["Jan 2024", "2024-04-13 10:00 CEST", "2024-04-13 10:00 CST"]


@given(data=st.data(), pool=st.sampled_from([NUMBERS, DATES]), separator=st.sampled_from(",;"))
def test_arrow_s_shortcuts_decide_as_python_does_value_by_value(data, pool, separator):
    usual, *late = data.draw(st.lists(st.sampled_from(pool), min_size=1, max_size=4))

    def outcome():
        values = column("|".join([usual] * 70 + late), separator=separator)
        return getattr(values.type, "reason", None) or (values.type, values.to_pylist())

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shortcuts, "FEW", 1000)
        expected = outcome()
    assert outcome() == expected


@pytest.mark.parametrize(("last", "first"), [("1.5", 1.0), ("1a", "1"), ("NA", 1), ("1,5", 1.0)])
def test_a_type_may_change_in_the_last_block(last, first):
    table = Table(
        formats.CSV.read([FlowFile("a;b\n" + "1;1\n" * 400_000 + f"{last};1")], Options())
    )
    assert typed([table.load(["a"])["a"][0].as_py()]) == typed([first])


SEEN = """
    from datetime import date, datetime
    from decimal import Decimal
    SEEN = pa.schema({"seen": "string"})
"""
IN_DOUBT = "id;day;qty\n1;03/04/2024;1.250\n2;05/04/2024;900\n"


@pytest.mark.parametrize(
    ("annotation", "texts", "values"),
    [
        ("float", "1,5|NA|1.250", "1.5|None|1250.0"),
        ("Decimal", "2.480,70", "2480.70"),
        ("date", "25.12.2023", "2023-12-25"),
        ("datetime", "2024-03-01T23:30-0500", "2024-03-01 23:30:00-05:00"),
        ("datetime", "2024-03-01T08:00:00.1234561", "2024-03-01 08:00:00.123456"),
        ("str", "1.250|NA", "1.250|NA"),
    ],
)
@pytest.mark.parametrize("filename", ["in.csv", "in.json"])
def test_an_annotation_takes_the_same_spellings(run, annotation, texts, values, filename):
    script = f"""{SEEN}
    @scalar_udtf(output_schema=SEEN)
    def f(v: {annotation}):
        yield (str(v),)
    """
    content = json.dumps([{"v": each} for each in texts.split("|")])
    if filename == "in.csv":
        content = "\n".join(["v;w", *(f"{each};x" for each in texts.split("|"))])
    (output,) = run(script, content, filename, {"Output Format": "JSON"})
    assert [row["seen"] for row in output.json()] == values.split("|")


def use(expression):
    result = f"pa.table({{'seen': [str({expression})]}})"
    return f"{SEEN}\n    f = udtf(lambda source: {result}, output_schema=SEEN)"


@pytest.mark.parametrize(
    "expression",
    [
        "pc.sum(source.to_arrow()['id'])",
        "sum(row['id'] for row in source.to_list())",
        "source.to_pandas()['id'].sum()",
        "source.select(['id']).to_polars()['id'].sum()",
        "source.where('id = 2').to_arrow().sort_by('id').num_rows + 2",
    ],
)
def test_a_column_in_doubt_costs_nothing_while_it_is_not_used(run, expression):
    assert run(use(expression), IN_DOUBT)[0].text == "seen\n3\n"


@pytest.mark.parametrize(
    "expression",
    [
        "pc.max(source.to_arrow()['day'])",
        "source.to_arrow().sort_by('day')",
        "source.to_arrow()['day'].cast('string')",
        "source.to_arrow()['day'].to_pylist()",
        "max(row['day'] for row in source.to_list())",
        "source.to_list()[0]['day'].year",
        "source.to_pandas()['day'].max()",
        "source.to_polars()",
        "source.where(\"day > '2024'\").to_list()",
    ],
)
def test_any_use_of_a_column_in_doubt_fails(run, expression):
    with pytest.raises(Exception, match=r"'day' has '03/04/2024' in line 2.*Date Format"):
        run(use(expression), IN_DOUBT)


@pytest.mark.parametrize("parameter", ["qty", "qty: float"])
def test_a_doubt_fails_the_input_and_not_a_row(run, parameter):
    script = f"""{SEEN}
    @scalar_udtf(output_schema=SEEN, on_error=[Skip()])
    def f({parameter}):
        yield (str(int(qty)),)
    """
    with pytest.raises(ContentError, match="Decimal Separator"):
        run(script, IN_DOUBT)
    (output,) = run(
        script, IN_DOUBT, properties={"Decimal Separator": ",", "Output Format": "JSON"}
    )
    assert [(row["day"], row["seen"]) for row in output.json()] == [
        ("03/04/2024", "1250"),
        ("05/04/2024", "900"),
    ]


def test_what_a_type_would_lose_is_inherited_as_text(run):
    script = f"{SEEN}\n    f = scalar_udtf(lambda id: [('',)], output_schema=SEEN)"
    content = "id,price,at,lap,qty,part,in\n1,$9,2024-03-01T23:30:00-05:00,3:45,+4,01.10,May 2024\n"
    (row,) = run(script, content, properties={"Output Format": "JSON"})[0].json()
    assert list(row.values())[3:8] == ["$9", "2024-03-01T23:30:00-05:00", "3:45", 4, "01.10"]
    assert row["in"] == "May 2024"


@pytest.mark.parametrize("filename", ["in.csv", "in.json", "in.xlsx"])
def test_quoted_versions_are_text_only_where_that_sorts_as_numbers_would(run, filename):
    def seen(*texts, properties=None):
        content = {
            "in.csv": "\n".join(["v", *(f'"{each}"' for each in texts)]),
            "in.json": json.dumps([{"v": each} for each in texts]),
            "in.xlsx": workbook([["v"], *([each] for each in texts)]),
        }[filename]
        properties = {"Output Format": "JSON", **(properties or {})}
        (output,) = run(use("source.to_arrow()['v'].to_pylist()"), content, filename, properties)
        return output.json()[0]["seen"]

    assert seen("1.10", "1.2") == "['1.10', '1.2']"
    assert seen("1.10", "1.2", "1.05") == "[1.1, 1.2, 1.05]"
    assert seen("1.10", "1.2", properties={"Decimal Separator": "."}) == "[1.1, 1.2]"
    with pytest.raises(ContentError, match=r"'9\.10' in .* a version or an amount"):
        seen("9.10", "9.5", "10.5")
