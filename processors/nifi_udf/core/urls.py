"""URLs that may hold a password or a token."""

from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit


def checked(url: str, schemes: tuple[str, ...], example: str) -> SplitResult:
    """The URL's parts. The error never quotes it: in a wrong one, any part may be the password."""
    try:
        parts = urlsplit(url)
        _ = parts.port
        is_plain = url.isprintable() and " " not in url and "@" not in parts.path + parts.fragment
        if parts.scheme in schemes and parts.hostname and is_plain:
            return parts
    except ValueError:
        pass
    raise ValueError(
        f"must look like {example}, with any space, @, / or # in its parts percent-encoded"
    )


def public(url: str) -> str:
    """Without the user, password and query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def secrets_in(url: str) -> list[str]:
    parts = urlsplit(url)
    in_query = [value for name, value in parse_qsl(parts.query) if name == "password"]
    return [parts.password or "", unquote(parts.password or ""), parts.query, *in_query]
