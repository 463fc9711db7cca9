import contextlib
import textwrap

import pytest

from nifi_udf.core.errors import ScriptError
from nifi_udf.scripts.loading import Script


@pytest.fixture
def load(write):
    """Loads steps.py from its text. Its first line has the imports, and GUID(n) makes an id."""
    start = (
        "from typing import *; from nifi_udf import *; import dataclasses, enum, pydantic; "
        "GUID = '{:08x}-0000-0000-0000-00000000000a'.format\n"
    )
    with contextlib.ExitStack() as stack:

        def load_text(text):
            file = write("steps.py", start + textwrap.dedent(text).lstrip("\n"))
            script = stack.enter_context(contextlib.closing(Script(file)))
            script.load()
            return script

        yield load_text


@pytest.fixture
def problems():
    def lines_of(function, *args, **options):
        with pytest.raises(ScriptError) as caught:
            function(*args, **options)
        return str(caught.value).splitlines()

    return lines_of
