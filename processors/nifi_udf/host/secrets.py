"""Finds the secrets among a processor's properties that NiFi would show, over REST or otherwise."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from nifi_udf.host.internals import Internals, Node
from nifi_udf.scripts.properties import SCRIPT, SCRIPT_FILE

_ANNOTATED = re.compile(r"""(\w+)\s*:\s*["']?[\w.\[ |]*?\bSecret(?:Str\b|Bytes\b|\[)""")
_REFERENCE = re.compile(r"(?<!#)(##)*#\{[^}]*\}")


def annotated_as_secret(values: Mapping[str, str]) -> set[str]:
    """The names with SecretStr beside them in the script's text.

    NiFi writes a value into its history at once, long before the script that came with it loads.
    """
    texts = [values.get(SCRIPT.name, "")]
    if given := values.get(SCRIPT_FILE.name, "").strip():
        with contextlib.suppress(OSError, RuntimeError, ValueError):  # validation will say why
            path = Path(given).expanduser()
            files = [path] if path.suffix == ".py" else path.glob("*.py")
            texts += [each.read_text(errors="replace") for each in files if each.is_file()]
    return {name for text in texts if "Secret" in text for name in _ANNOTATED.findall(text)}


def referring(values: Mapping[str, str]) -> set[str]:
    """The names of the properties that refer to a NiFi parameter."""
    return {name for name, text in values.items() if _REFERENCE.search(text)}


def exposure(secrets: Iterable[str], node: Node, internals: Internals) -> str:
    """The complaint about a secret that can be read in NiFi, if there is one."""
    by_reference = referring(node.values)
    for name in sorted({*secrets, *node.sensitive} & node.values.keys()):
        if name not in by_reference:
            if internals.is_in_history(name):
                return (
                    f"{name!r} is a secret, but was entered as plain, so NiFi's Flow Configuration "
                    "History shows it. Enter a new value, and NiFi erases the old one there"
                )
        elif name not in node.sensitive | node.set_as_sensitive:
            return (
                f"{name!r} is a secret, but refers to a plain NiFi parameter, which NiFi shows and "
                "exports. Delete the property, apply, and then set it to a sensitive parameter"
            )
    return ""
