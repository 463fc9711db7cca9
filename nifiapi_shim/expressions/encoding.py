"""Escaping, encoding and hashing, as Apache Commons Text and the JDK do them."""

import base64
import hashlib
import json
import re
import string
import urllib.parse
import uuid
from collections.abc import Mapping
from html.entities import name2codepoint

from nifiapi_shim.expressions.values import EXPRESSION_ERROR, LONG_LIMIT
from nifiapi_shim.java.errors import ILLEGAL_ARGUMENT, JavaError, NotEmulated

HTML4 = {name: chr(code) for name, code in name2codepoint.items()}
HTML3 = {name: character for name, character in HTML4.items() if character <= "\xff"}
XML = {"quot": '"', "amp": "&", "lt": "<", "gt": ">", "apos": "'"}
DIGITS = string.digits + string.ascii_lowercase
DIGESTS = {
    **{name: name.replace("-", "") for name in ("MD5", "SHA-1", "SHA1")},
    **{f"SHA{dash}{bits}": f"sha{bits}" for bits in (224, 256, 384, 512) for dash in ("-", "")},
    **{f"SHA3-{bits}": f"sha3_{bits}" for bits in (224, 256, 384, 512)},
    **{f"SHA-512/{bits}": f"sha512_{bits}" for bits in (224, 256)},
    "SHA": "sha1",
}
_CONTROLS = dict(zip("bfnrt", "\b\f\n\r\t", strict=True))


def escape_markup(entities: Mapping[str, str], subject: str) -> str:
    return subject.translate({ord(character): f"&{name};" for name, character in entities.items()})


def escape_xml(subject: str) -> str:
    allowed = re.sub("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "", escape_markup(XML, subject))
    return re.sub("[\x7f-\x84\x86-\x9f]", lambda match: f"&#{ord(match[0])};", allowed)


def unescape_markup(entities: Mapping[str, str], subject: str) -> str:
    def character(match: re.Match[str]) -> str:
        name, decimal, hexadecimal = match.groups()
        if name:
            return entities.get(name, match[0])
        if (code := int(decimal) if decimal else int(hexadecimal, 16)) > 0x10FFFF:
            raise JavaError(ILLEGAL_ARGUMENT, f"{match[0]} is no character")
        return chr(code)

    return _whole_characters(
        re.sub(r"&(?:(\w+)|#([0-9]+)|#[xX]([0-9a-fA-F]+));", character, subject)
    )


def escape_json(subject: str) -> str:
    escaped = json.dumps(subject)[1:-1].replace("/", "\\/")
    upper = re.sub(r"\\(?:u(....)|.)", lambda m: f"\\u{m[1].upper()}" if m[1] else m[0], escaped)
    return upper.replace("\\u007F", "\x7f") if "\x7f" in subject else upper


def unescape_json(subject: str) -> str:
    def character(match: re.Match[str]) -> str:
        hexadecimal, octal, other = match.groups()
        if other == "u":
            raise JavaError(ILLEGAL_ARGUMENT, "Unable to parse a unicode value")
        if other is not None:
            return _CONTROLS.get(other, other)
        return chr(int(hexadecimal, 16) if hexadecimal else int(octal, 8))

    escape = r"(?s)\\(?:u+\+?([0-9a-fA-F]{4})|([0-3][0-7]{0,2}|[4-7][0-7]?)|(.?))"
    return _whole_characters(re.sub(escape, character, subject))


def _whole_characters(units: str) -> str:
    joined = units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
    return joined.encode(errors="replace").decode()


def escape_csv(subject: str) -> str:
    return '"' + subject.replace('"', '""') + '"' if set(subject) & set(',"\r\n') else subject


def unescape_csv(subject: str) -> str:
    is_quoted = len(subject) > 1 and subject[0] == subject[-1] == '"'
    return subject[1:-1].replace('""', '"') if is_quoted else subject


def url_encode(subject: str) -> str:
    return urllib.parse.quote_plus(subject, safe="*").replace("~", "%7E")


def url_decode(subject: str) -> str:
    if re.search("%(?![0-9a-fA-F]{2})", subject):
        raise JavaError(ILLEGAL_ARGUMENT, "URLDecoder: Illegal hex characters in an escape")
    return urllib.parse.unquote_plus(subject)


def base64_decode(subject: str) -> str:
    if (
        not re.fullmatch(r"(?a)([\w+/]{4})*([\w+/]{2}(==)?|[\w+/]{3}=?)?", subject)
        or "_" in subject
    ):
        raise JavaError(ILLEGAL_ARGUMENT, "Illegal base64")
    return base64.b64decode(subject + "==").decode(errors="replace")


def digest(subject: str, algorithm: str) -> str:
    if algorithm.upper() == "MD2":
        raise NotEmulated("the hash MD2")
    if algorithm.upper() not in DIGESTS:
        raise JavaError(EXPRESSION_ERROR, f"Invalid hash algorithm: {algorithm}")
    return hashlib.new(DIGESTS[algorithm.upper()], subject.encode()).hexdigest()


def name_uuid(version: int, subject: str, namespace: str | None) -> str:
    try:
        space = uuid.UUID(int=0) if namespace is None else uuid.UUID(namespace)
    except ValueError:
        raise JavaError(ILLEGAL_ARGUMENT, f"Invalid UUID string: {namespace}") from None
    return str((uuid.uuid3 if version == 3 else uuid.uuid5)(space, subject))


def to_radix(number: int, radix: int | None, width: int | None = None) -> str | None:
    if radix is None:
        return None
    radix = radix if 2 <= radix <= len(DIGITS) else 10
    digits, rest = "", abs(number)
    while rest or not digits:
        rest, digit = divmod(rest, radix)
        digits = DIGITS[digit] + digits
    return ("-" * (number < 0) + digits).rjust(width or 0, "0")


def from_radix(subject: str, radix: int) -> int:
    is_number = 2 <= radix <= len(DIGITS) and re.fullmatch(f"(?i)[-+]?[{DIGITS[:radix]}]+", subject)
    if not (is_number and -LONG_LIMIT <= int(subject, radix) < LONG_LIMIT):
        raise JavaError("java.lang.NumberFormatException", f'For input string: "{subject}"')
    return int(subject, radix)


def uri(*parts: str | None) -> str:
    scheme, user, host, port, path, query, fragment = parts
    if not re.fullmatch(r"[-+]?[0-9]+", port or "") or (scheme and path and path[0] != "/"):
        raise JavaError(EXPRESSION_ERROR, f"Could not evaluate 'getUri' with {parts}")
    if not (scheme and re.fullmatch(r"[A-Za-z0-9]([-.]?[A-Za-z0-9])*", host or "")):
        raise NotEmulated("getUri without a scheme and a plain host name")

    def part(template: str, text: str | None, safe: str) -> str:
        illegal = rf"[^\w!~*'().;:&=+$,{safe}\x80-\U0010ffff-]|\s"
        quoted = re.sub(illegal, lambda match: urllib.parse.quote(match[0], ""), text or "")
        return "" if text is None else template.format(quoted)

    if "%" in "".join(filter(None, parts)):
        raise NotEmulated("getUri with a percent sign")
    authority = f"{part('{}@', user, '')}{host}{'' if port == '-1' else f':{port}'}"
    rest = part("{}", path, "@/"), part("?{}", query, r"@/?\[\]"), part("#{}", fragment, r"@/?\[\]")
    return f"{scheme}://{authority}{''.join(rest)}"
