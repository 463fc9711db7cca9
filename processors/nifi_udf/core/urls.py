"""Checks the URLs in properties, which the canvas and flow definitions show to everyone."""

import re
from urllib.parse import SplitResult, parse_qsl, urlsplit

# How the names of such parameters end: private_token, X-Amz-Signature, sig, apiKey.
_SECRET_NAME = re.compile(
    r"(token|pass|password|passwd|pwd|secret|sig|signature|key|auth|authorization|credentials?"
    r"|jwt|hmac|^code)$",
    re.IGNORECASE,
)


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


def refuse_secrets(parts: SplitResult, for_password: str, for_query: str) -> None:
    """Raise ValueError for a password or a token, naming the sensitive property that takes it."""
    if parts.password:
        found, instead = "a password", for_password
    elif any(_SECRET_NAME.search(name) for name, _ in parse_qsl(parts.query)):
        found, instead = "a password or a token in its query", for_query
    else:
        return
    raise ValueError(
        f"has {found}, which the canvas and flow definitions would show; "
        f"move it to the sensitive property {instead}"
    )


def public(url: str) -> str:
    """The URL without its user, password and query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
