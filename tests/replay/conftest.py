import pytest
from typer.testing import CliRunner

from nifi_udf.cli import app


@pytest.fixture
def command():
    return lambda *arguments, **more: CliRunner().invoke(app, list(map(str, arguments)), **more)
