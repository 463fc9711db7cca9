"""What the commands print. Users' text is never read as markup or as control codes."""

import contextlib
from collections.abc import Iterator

import typer
from rich.console import Console

from nifi_udf.core.errors import ScriptError
from nifiapi_shim import InvalidProcessor

WRONG_CALL = 2


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: str, style: str | None = None, *, stderr: bool = False) -> None:
    console(stderr=stderr).print(printable(text), style=style)


def warn(message: str) -> None:
    say(f"Warning: {message}", "yellow", stderr=True)


@contextlib.contextmanager
def reporting_wrong_calls() -> Iterator[None]:
    """Ends a command with one line, and no traceback, for a mistake that its user can mend."""
    try:
        yield
    except (ScriptError, InvalidProcessor, SyntaxError, LookupError, OSError) as error:
        say(f"Error: {error}", "red", stderr=True)
        raise typer.Exit(WRONG_CALL) from None
