"""Keeps a local copy of the script that Script URL names."""

import ast
import base64
import hashlib
import re
import tempfile
import time
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from nifi_udf.core.errors import ScriptError
from nifi_udf.core.masking import masked
from nifi_udf.core.state import state_folder
from nifi_udf.core.urls import public

TIMEOUT = 10.0
MAX_BYTES = 5 << 20


class _HostDown(Exception):
    """A fault that may pass by itself."""


def raw_address(url: str) -> str:
    """A gist's page address as that of its content; any other as it is."""
    page = re.fullmatch(
        r"https://gist\.github\.com/(?:([\w-]+)/)?([0-9a-f]+)(/[0-9a-f]{40})?/?(?:[?#].*)?", url
    )
    if not page:
        return url
    owner, gist, revision = page.groups(default="")
    site = f"gist.githubusercontent.com/{owner}" if owner else "gist.github.com"
    return f"https://{site}/{gist}/raw{revision}"


def copy_path(url: str, pin: str) -> Path:
    """Where the last good copy of the script is kept."""
    name = PurePosixPath(urlsplit(url).path).name
    folder = hashlib.sha256(f"{url} {pin}".encode()).hexdigest()[:32]
    is_module = re.fullmatch(r"[A-Za-z][\w-]{0,99}\.py", name)
    return state_folder() / "scripts" / folder / (name if is_module else "script.py")


def refresh(url: str, pin: str, password: str = "") -> str:
    """Fetch the script to `copy_path`. Gives a warning if the last good copy has to serve."""
    copy, subject = copy_path(url, pin), f"Script URL {public(url)}"
    try:
        code = _download(raw_address(url), password)
        _check(code, pin)
        if not (copy.is_file() and copy.read_bytes() == code):
            _replace(copy, code)
    except (_HostDown, ValueError, OSError) as error:
        cause = masked(str(error), [password, urlsplit(url).query])
        if not isinstance(error, _HostDown):
            raise ScriptError(f"{subject} can't be used: {cause}") from None
        if not copy.is_file():
            raise ScriptError(
                f"{subject} can't be fetched, and there is no earlier copy: {cause}"
            ) from None
        return f"{subject} can't be fetched, so the last good copy runs: {cause}"
    return ""


def _download(url: str, password: str) -> bytes:
    import http.client  # slow to import, and most processors have no Script URL
    import ssl
    from urllib import error as errors
    from urllib import request

    parts = urlsplit(url)
    wanted = request.Request(parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl())
    if parts.username and not password:
        raise ValueError(
            "it has a user or a token before the @; put the password or the token into the "
            "sensitive property Script Password"
        )
    if password:
        login = base64.b64encode(f"{unquote(parts.username or '')}:{password}".encode())
        wanted.add_unredirected_header("Authorization", f"Basic {login.decode()}")

    class OnlyHttps(request.BaseHandler):
        def default_open(self, following: request.Request) -> None:
            if urlsplit(following.full_url).scheme != "https":
                raise ValueError("it redirects to an address that is not HTTPS")

    opener = request.build_opener(
        OnlyHttps, request.HTTPSHandler(context=ssl.create_default_context())
    )
    code, deadline = bytearray(), time.monotonic() + TIMEOUT
    try:
        with opener.open(wanted, timeout=TIMEOUT) as response:
            while chunk := response.read1(1 << 16):
                code += chunk
                if len(code) > MAX_BYTES:
                    raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
                if time.monotonic() > deadline:
                    raise TimeoutError("timed out")
            if response.length:
                raise ConnectionError("the download broke off")
    except errors.HTTPError as error:
        error.close()
        passing = error.code >= 500 or error.code in (408, 429)
        raise (_HostDown if passing else ValueError)(f"HTTP status {error.code}") from None
    except (OSError, http.client.HTTPException) as error:
        cause = error.reason if isinstance(error, errors.URLError) else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise ValueError(
                f"{cause.verify_message}; to trust a private authority, set SSL_CERT_FILE for NiFi"
            ) from None
        raise _HostDown(cause) from None
    return bytes(code)


def _check(code: bytes, pin: str) -> None:
    if pin and (found := hashlib.sha256(code).hexdigest()) != pin:
        raise ValueError(f"its SHA-256 is {found}, which is not Script SHA-256")
    if code.lstrip().startswith(b"<"):
        raise ValueError("it is a web page; use the address of the raw file")
    try:
        if not ast.parse(code).body:
            raise ValueError("it is empty")
    except SyntaxError as error:
        raise ValueError(f"line {error.lineno}: SyntaxError: {error.msg}") from None


def _replace(copy: Path, code: bytes) -> None:
    copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:
        Path(scratch, "new").write_bytes(code)
        Path(scratch, "new").replace(copy)
