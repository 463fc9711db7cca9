import pytest

from nifi_udf.core.settings import Settings
from nifi_udf.scripts.properties import SCRIPT_URL
from nifi_udf.storage.properties import STORE_URL
from nifiapi_shim import Runner

SCRIPT = "def f(text: str): return 'good'"


@pytest.mark.parametrize(
    ("name", "url", "instead"),
    [
        ("Script URL", "https://ada:HUSH@{}/a.py", "Script Password"),
        ("Script URL", "https://HUSH@{}/a.py", "Script Password"),
        ("Script URL", "https://{}/a.py?ref=main&private_token=HUSH", "Script Query"),
        ("Script URL", "https://{}/a.py?X-Amz-Signature=HUSH", "Script Query"),
        ("Store URL", "redis://:HUSH@{}/0", "Store Password"),
        ("Store URL", "rediss://{}?password=HUSH", "Store Password"),
    ],
)
def test_a_secret_in_a_url_is_refused_and_not_quoted(site, name, url, instead):
    script = {"Script": SCRIPT} if name == "Store URL" else {}
    (problem,) = Runner("MapUDF", {**script, name: url.format(site.address)}).validate()
    assert f"the sensitive property {instead}" in problem
    assert "HUSH" not in problem
    assert not site.logins


@pytest.mark.parametrize(
    ("declared", "url"),
    [
        (SCRIPT_URL, "https://example.test/a.py?ref=main&raw=true&author=ada"),
        (STORE_URL, "rediss://ada@example.test?ssl_keyfile=/etc/key.pem&db=2"),
    ],
)
def test_other_queries_are_taken(declared, url):
    assert Settings({declared.name: url})[declared] == url


def test_the_sensitive_properties_reach_the_host(site):
    site.body = SCRIPT.encode()
    url = f"https://ada@{site.address}/a.py?ref=main"
    secrets = {"Script Password": "s@fe", "Script Query": "?token=t0ken"}
    runner = Runner("MapUDF", {"Script URL": url, "Isolation": "Worker", **secrets})
    runner.enqueue("")
    assert runner.run()["success"][0].text == "good"
    assert (site.logins[-1], site.paths[-1]) == ("Basic YWRhOnNAZmU=", "/a.py?ref=main&token=t0ken")
