"""`#{name}` in a property's value."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from nifiapi_shim.expressions.splitting import split

_REFERENCE = re.compile(r"(#+)\{([^}]*)\}")


@dataclass
class Parameters:
    plain: Mapping[str, str] = field(default_factory=dict)
    sensitive: Mapping[str, str] = field(default_factory=dict)

    def substitute(self, text: str, *, el_supported: bool) -> str:
        """References inside `${...}` are left to Expression Language, where it is supported."""
        values = {**self.plain, **self.sensitive}

        def replace(match: re.Match[str]) -> str:
            escaped, is_reference = divmod(len(match[1]), 2)
            rest = values.get(_name(match), "") if is_reference else f"{{{match[2]}}}"
            return "#" * escaped + rest

        pairs = split(text) if el_supported else [(text, "")]
        return "".join(_REFERENCE.sub(replace, literal) + code for literal, code in pairs)

    def reasons_against(self, text: str, shown: str, *, sensitive: bool) -> Iterator[str]:
        names = [_name(match) for match in _REFERENCE.finditer(text) if len(match[1]) % 2]
        if names and sensitive and not _REFERENCE.fullmatch(text):
            yield "a sensitive property may reference one Parameter, with nothing around it"
        elif names and not (self.plain or self.sensitive):
            yield (
                "Property references one or more Parameters but no Parameter Context is "
                "currently set on the Process Group"
            )
            return
        for name in dict.fromkeys(names):
            if name not in self.plain and name not in self.sensitive:
                yield (
                    f"Property references Parameter '{name}' but the currently selected "
                    "Parameter Context does not have a Parameter with that name"
                )
            elif (name in self.sensitive) != sensitive:
                yield (
                    f"The property '{shown}' cannot reference Parameter '{name}' because the "
                    "Sensitivity of the parameter does not match the Sensitivity of the property."
                )


def _name(reference: re.Match[str]) -> str:
    name = reference[2].strip()
    return name[1:-1] if len(name) > 1 and name[0] == name[-1] == "'" else name
