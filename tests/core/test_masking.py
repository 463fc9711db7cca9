import html
import json
import logging
import sys
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nifi_udf.core.masked_output import masked_output
from nifi_udf.core.masking import MASK, masked

SPELLINGS = [
    str,
    repr,
    ascii,
    json.dumps,
    html.escape,
    quote,
    quote_plus,
    lambda text: repr(text.encode()),
]
LETTERS = "ghijkQZäßя密🔑"  # none of them is part of an escape's own syntax


@given(
    st.text(LETTERS + "'\"&<>/+ \n", min_size=4, max_size=40).map("Q{}Z".format),
    st.lists(st.sampled_from(SPELLINGS), min_size=1, max_size=3),
)
def test_nothing_is_left_of_a_secret_in_any_spelling(secret, spellings):
    secret = secret.replace("  ", " g").replace("\n", "\nh").replace("+", "+i")
    text = secret
    for spell in spellings:
        text = spell(text)
    before, mask, after = masked(f"({text})", [secret]).partition(MASK)
    assert mask
    assert not {*LETTERS, "*"} & {*before, *after}


@pytest.mark.parametrize(
    ("secret", "text", "expected"),
    [
        ("s3cr3t-t0ken\n", "got s3cr3t-t0ken.", f"got {MASK}."),
        (
            "abcdefghijklmnopqrstuvwxyz",
            "'abcdefghij...' or ...stuvwxyz",
            f"'{MASK}...' or ...{MASK}",
        ),
        ("hunter2", "xHUNTER2x", f"x{MASK}x"),
        ("ab", "a table, ab", f"a table, {MASK}"),
        ("пароль", json.dumps("пароль"), f'"{MASK}"'),
        ("5%41\\n-rest", repr("5%41\\n-rest"), f"'{MASK}'"),
        (
            "postgresql://ada:hunter2@db/x",
            "postgresql refused hunter2",
            f"postgresql refused {MASK}",
        ),
        ("Server=db;Pwd=hunter2;", "no hunter2", f"no {MASK}"),
        ('{"a": [{"pin": 4711}], "sk-1234": true}', "4711 sk-1234 true", f"{MASK} {MASK} true"),
        ('{"dsn": "ada:hunter2"}', "hunter2", MASK),
        ('{"broken": "hunter2"', "hunter2", MASK),
    ],
)
def test_parts_and_fields(secret, text, expected):
    assert masked(text, [secret]) == expected


@pytest.mark.parametrize(
    "text",
    [
        "KeyError: 'password'; the user must log in at https://example.com/",
        '  File "Script", line 3, in call\n            return 100% of a\\b &amp; \\U0001f511 \\N',
        "",
    ],
)
def test_ordinary_messages_stay(text):
    login = json.dumps({"user": "u7", "password": "Tr0ub4dor&3", "hook": "https://hooks.test/x9"})
    assert masked(text, [login, "a:\n            b: Zq81", "", " "]) == text


def test_the_result_encodes():
    assert masked("\ud800 \\ud800 %ff%c3", ["secret"]) == "\\ud800 \\ud800 %ff%c3"


def test_long_repetitive_text_and_secrets():
    secrets = ["k" * 100_000, "\\" * 50_000 + "x"]
    assert masked("k" * 100_000 + " and " + "\\" * 100_000, secrets) == f"{MASK} and {MASK}"


def test_output_is_masked_until_the_last_processor_stops(capsys, caplog):
    hooks = sys.stdout, sys.stderr, logging.getLogRecordFactory()
    first, second = masked_output(["first-secret"]), masked_output(["other-value"])
    first.__enter__()
    with second:
        print("first-secret", "other-value")
        first.__exit__(None, None, None)
        print(*"other-value", sep="", end="", file=sys.stderr)
        logging.getLogger("script").warning("%d", "other-value")
    assert capsys.readouterr() == (f"{MASK} {MASK}\n", MASK)
    assert caplog.messages == [f"%d ('{MASK}',)"]
    assert hooks == (sys.stdout, sys.stderr, logging.getLogRecordFactory())
