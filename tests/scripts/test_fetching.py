import hashlib
import time

import pytest
import trustme

from nifi_udf.core.errors import ScriptError
from nifi_udf.scripts import fetching
from nifi_udf.scripts.fetching import copy_path, raw_address, refresh
from tests.servers import Site

GOOD = b"def f(text): return 'good'"
RAW, REVISION = "https://gist.githubusercontent.com/ada/0f3a/raw", "a" * 40


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("https://gist.github.com/ada/0f3a", RAW),
        ("https://gist.github.com/ada/0f3a/#file-brick-py", RAW),
        (f"https://gist.github.com/ada/0f3a/{REVISION}", f"{RAW}/{REVISION}"),
        ("https://gist.github.com/0f3a", "https://gist.github.com/0f3a/raw"),
        (f"{RAW}/brick.py", f"{RAW}/brick.py"),
    ],
)
def test_a_gists_page_address_becomes_its_raw_one(given, expected):
    assert raw_address(given) == expected


def trickle(stream):
    for _ in range(100):
        stream.write(b"#")
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({"status": 503}, "HTTP status 503"),
        ({"body": trickle}, "timed out"),
        ({"body": lambda stream: time.sleep(2)}, "timed out"),
        ({"body": b"x = 1", "headers": {"Content-Length": "99"}}, "broke off"),
    ],
)
def test_the_last_good_copy_serves_while_the_host_is_down(site, monkeypatch, answer, words):
    site.body = GOOD
    assert refresh(site.url, "") == ""
    monkeypatch.setattr(fetching, "TIMEOUT", 0.4)
    vars(site).update(answer)
    assert words in refresh(site.url, "")
    assert copy_path(site.url, "").read_bytes() == GOOD
    with pytest.raises(ScriptError, match="no earlier copy"):
        refresh(f"{site.url}?other", "")


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({"status": 404}, "HTTP status 404"),
        ({"body": b"#" * (6 << 20)}, "larger than 5,242,880 bytes"),
        ({"body": b"<!DOCTYPE html>"}, "it is a web page"),
        ({"body": b""}, "it is empty"),
        ({"body": b"\ndef f(:"}, "line 2: SyntaxError"),
    ],
)
def test_a_bad_answer_is_an_error_and_spares_the_copy(site, answer, words):
    site.body = GOOD
    refresh(site.url, "")
    vars(site).update(answer)
    with pytest.raises(ScriptError, match=words):
        refresh(site.url, "")
    assert copy_path(site.url, "").read_bytes() == GOOD


def test_the_pin(site):
    site.body, pin = GOOD, hashlib.sha256(GOOD).hexdigest()
    assert refresh(site.url, pin) == ""
    site.body += b" "
    with pytest.raises(ScriptError, match="is not Script SHA-256"):
        refresh(site.url, pin)


def test_a_redirect_must_stay_on_https_and_gets_no_password(site, authority):
    other = Site(authority)
    other.body, site.status, site.headers = GOOD, 302, {"Location": other.url}
    url = f"https://ada@{site.address}/brick.py?token=t0ken"
    refresh(url, "", "s@fe")
    other.stop()
    assert (site.logins, other.logins) == (["Basic YWRhOnNAZmU="], [None])
    site.headers = {"Location": f"http://{site.address}/"}
    with pytest.raises(ScriptError) as raised:
        refresh(url, "", "s@fe")
    assert str(raised.value) == (
        f"Script URL {site.url} can't be used: it redirects to an address that is not HTTPS"
    )


def test_an_untrusted_certificate_is_refused():
    stranger = Site(trustme.CA())
    with pytest.raises(ScriptError, match="set SSL_CERT_FILE"):
        refresh(stranger.url, "")
    stranger.stop()
    assert stranger.logins == []
