"""`nifi-udf store`."""

import contextlib
import enum
import json
import os
import sys
from typing import Annotated

import typer

from nifi_udf.cli.terminal import say
from nifi_udf.core.errors import ScriptError, UdfError
from nifi_udf.core.settings import Settings
from nifi_udf.storage import properties
from nifi_udf.storage.clearing import note_set_by_hand
from nifi_udf.storage.scope import Scope, Stores, store_name
from nifi_udf.storage.store import store as keys

PASSWORD_VARIABLE = "NIFI_UDF_STORE_PASSWORD"
_ABSENT = object()


class Action(str, enum.Enum):
    LIST = "list"
    GET = "get"
    SET = "set"
    DELETE = "delete"


def store(
    action: Annotated[Action, typer.Argument(help="What to do with the key.")],
    key: Annotated[str | None, typer.Argument(help="For list, a prefix.")] = None,
    value: Annotated[str | None, typer.Argument(help="For set, as JSON.")] = None,
    *,
    url: Annotated[
        str,
        typer.Option(
            help=f"The Store URL, as View State shows it. A password goes in {PASSWORD_VARIABLE}."
        ),
    ] = "",
    processor: Annotated[str, typer.Option(help="The id of the processor whose store it is.")] = "",
    name: Annotated[str, typer.Option(help="Or its Store Name.")] = "",
    ttl: Annotated[float | None, typer.Option(help="For set, seconds until it expires.")] = None,
    create: Annotated[
        bool, typer.Option("--create", help="For set, make a SQLite store that isn't there yet.")
    ] = False,
) -> None:
    """List, get, set or delete the keys of a processor's store.

    Exits with 0, with 1 if there is no such key, or with 2 for a wrong call.
    """
    if (key is None and action != Action.LIST) or (value is None) == (action == Action.SET):
        raise ScriptError("Use one of: list [PREFIX], get KEY, set KEY VALUE, delete KEY")
    if bool(processor) == bool(name):
        raise ScriptError("Name the store with either --processor or --name; View State has both")
    values = {
        properties.STORE_URL.name: url,
        properties.STORE_NAME.name: name,
        properties.STORE_PASSWORD.name: os.environ.get(PASSWORD_VARIABLE, ""),
    }
    try:
        settings = Settings(values, identifier=properties.plain_name(processor))
        if not create:
            _require_file(settings)
        with contextlib.closing(Stores(settings)) as stores, Scope(stores):
            is_found = _act(action, key or "", value or "", ttl)
        if action == Action.SET:
            note_set_by_hand(settings, key or "")
    except (UdfError, ValueError, TypeError) as error:
        raise ScriptError(str(error)) from None
    if not is_found:
        say(f"There is no key {key!r}", stderr=True)
        raise typer.Exit(1)


def _require_file(settings: Settings) -> None:
    """Or a mistyped id would pass for an empty store."""
    folder, wanted = properties.local_folder(settings), store_name(settings)
    if isinstance(settings[properties.STORE_URL], str) or (folder / f"{wanted}.sqlite").exists():
        return
    there = [e.stem for kind in ("shared", "processor") for e in folder.glob(f"{kind}-*.sqlite")]
    raise ScriptError(
        f"{folder} has no store {wanted} (it has: {', '.join(sorted(there)[:20]) or 'none'}); "
        "check --url, or add --create"
    )


def _act(action: Action, key: str, value: str, ttl: float | None) -> bool:
    if action == Action.DELETE:
        return keys.delete(key)
    if action == Action.SET:
        try:
            keys.insert(key, json.loads(value), ttl)
        except json.JSONDecodeError:
            raise ScriptError("""The value must be JSON; write text as '"text"'""") from None
    elif action == Action.LIST:
        for each in keys.keys(key):
            print(each if each.isprintable() else json.dumps(each))
    elif (found := keys.get(key, _ABSENT)) is _ABSENT:
        return False
    elif isinstance(found, bytes):
        sys.stdout.buffer.write(found)
    else:
        print(json.dumps(found))
    return True
