"""What the commands print. Users' text is never read as markup or as control codes."""

from typing import NoReturn

import typer
from rich.console import Console

WRONG_CALL = 2


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def refuse(message: object) -> NoReturn:
    console(stderr=True).print(f"Error: {printable(str(message))}", style="red")
    raise typer.Exit(WRONG_CALL)
