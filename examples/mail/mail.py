"""Splits an e-mail into its attachments and its text."""

import email.policy
import mimetypes
from pathlib import PureWindowsPath

from nifi_udf import ContentError, Output, map_udf


@map_udf(relationships=["body"])
def split_email(content: bytes):
    mail = email.message_from_bytes(content, policy=email.policy.default)
    if not mail["From"]:
        raise ContentError("This is not an e-mail: it has no From header")
    about = {"email.from": str(mail["From"]), "email.subject": str(mail["Subject"] or "")}
    parts = (part for part in mail.walk() if not part.is_multipart())
    for number, part in enumerate(parts, 1):
        kind = part.get_content_type()
        # The sender chose the name, so drop any folders, with either kind of slash.
        name = PureWindowsPath(part.get_filename() or "").name.strip(".")
        is_body = kind.startswith("text/") and not name and not part.is_attachment()
        yield Output(
            part.get_content() if is_body else part.get_payload(decode=True),
            attributes=about | {"mime.type": kind},
            filename=name or f"part-{number}{mimetypes.guess_extension(kind) or ''}",
            relationship="body" if is_body else "success",
        )
