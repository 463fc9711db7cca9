"""Writes the interface out as the manual's reference, in Markdown."""

import html
import inspect
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import docstring_parser

from tools import attributes, interface, public_names

PAGE = Path(__file__).parents[1] / "docs/reference.md"
_TITLE = "# Reference\n\n<!-- Written by `make generate`, from the declarations and docstrings. -->"


def page() -> str:
    return "\n\n".join([_TITLE, *_processors(), *_attributes(), *_python(), *_commands()]) + "\n"


def _processors() -> Iterator[str]:
    processors = list(interface.processors())
    rows = {each.name: list(map(_property_row, each.properties)) for each in processors}
    lacking = {
        row: [name for name in rows if all(row[0] != each[0] for each in rows[name])]
        for row, count in Counter(chain(*rows.values())).items()
        if count > len(rows) / 2
    }
    common = {
        row: (*row[:-1], row[-1] + f" Not on {', '.join(names)}." * bool(names))
        for row, names in lacking.items()
    }
    header = "Property", "Default", "Meaning"
    yield from ("## Processors", "### Common properties", _table(header, common.values()))
    for each in processors:
        yield from (f"### {each.name}", _text(each.description))
        if own := [row for row in rows[each.name] if row not in common]:
            yield _table(header, own)
        routes = [(_code(name), _text(text)) for name, text in each.relationships.items()]
        yield _table(("Relationship", "Gets"), routes)


def _property_row(declared: Any) -> tuple[str, ...]:
    notes = [_text(declared.description)]
    if declared.allowableValues:
        notes.append(f"One of {', '.join(map(_code, declared.allowableValues))}.")
    for needed in declared.dependencies or ():
        values = " or ".join(map(_code, needed.dependent_values)) or "set"
        notes.append(f"Shown when {_code(needed.property_descriptor.name)} is {values}.")
    if declared.expressionLanguageScope.name != "NONE":
        notes.append("Takes Expression Language.")
    if declared.sensitive:
        notes.append("Sensitive.")
    return _code(declared.name), _code(declared.defaultValue), " ".join(notes)


def _attributes() -> Iterator[str]:
    rows = [(_code(name), attributes.MEANINGS[name]) for name in attributes.in_source()]
    yield from ("## Attributes", _table(("Attribute", "Is"), rows))


def _python() -> Iterator[str]:
    yield "## Python"
    for module in public_names.OWN_MODULES:
        yield from (f"### {module}", _names(public_names.of_module(module)))
    yield from ("### What a function is handed", _names(public_names.of_handed_objects()))
    yield "### Other products' modules"
    rows = [
        (module, [each.path for each in public_names.of_module(module) if "." not in each.path])
        for module in public_names.dialect_modules()
    ]
    yield _table(("Module", "Has"), [(_code(m), ", ".join(map(_code, has))) for m, has in rows])


def _names(names: Iterable[public_names.Name]) -> str:
    """A member with no docstring gets no row, only a mention in its owner's."""
    rows: dict[str, tuple[str, str, list[str]]] = {}
    for name in names:
        owner = name.path.rpartition(".")[0]
        if owner in rows and not name.doc:
            rows[owner][2].append(_code(_call(name).removeprefix(f"{owner}.")))
        else:
            rows[name.path] = _code(_call(name)), _explanation(name.doc), []
    cells = [(call, doc, ", ".join(members)) for call, doc, members in rows.values()]
    return _table(("Name", "Is", "Also has"), cells)


def _call(name: public_names.Name) -> str:
    if name.arguments is None:
        return name.path
    plain = [each.replace(annotation=each.empty) for each in name.arguments]
    # A default that is a function or an enum's member shows as its name.
    signature = str(inspect.Signature(plain)).replace("<factory>", "...")
    return name.path + re.sub(r"<(?:function )?([\w.]+)[^>]*>", r"\1", signature)


def _explanation(doc: str) -> str:
    """A docstring's prose and arguments, without its example."""
    prose = re.sub(r"^>>>.*?(\n\n|\Z)", "", doc, flags=re.DOTALL | re.MULTILINE)
    parsed = docstring_parser.parse(prose, docstring_parser.Style.GOOGLE)
    arguments = [f"`{each.arg_name}`: {each.description}" for each in parsed.params]
    return "<br>".join(map(_text, [parsed.description or "", *arguments]))


def _commands() -> Iterator[str]:
    yield "## Command line"
    for name, command in interface.commands().items():
        yield from (f"### nifi-udf {name}", _text(command.help))
        yield _table(("Argument", "Meaning"), map(_option_row, command.params))


def _option_row(option: Any) -> tuple[str, str]:
    flags = [flag if flag.startswith("-") else flag.upper() for flag in option.opts]
    notes = _text(option.help or ""), "Required." * option.required, "Repeats." * option.multiple
    return ", ".join(map(_code, flags)), " ".join(notes)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _code(text: str | None) -> str:
    return f"`{text}`" if text else ""


def _text(text: str) -> str:
    """On one line, and with no markup but its backticks."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [re.sub(r"[\\*_|\[]", r"\\\g<0>", html.escape(each, False)) for each in parts[::2]]
    return "`".join(parts)
