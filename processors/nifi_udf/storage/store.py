"""`store`, as scripts see it."""

import time
from datetime import timedelta
from typing import Any
from uuid import UUID

from nifi_udf.core.errors import UdfError
from nifi_udf.storage.entries import Entry, decode, encode, key_text, plus
from nifi_udf.storage.scope import current_scope

Key = str | int | UUID
Ttl = float | timedelta | None

MAX_TTL = 1e10


class Store:
    """The running processor's keys. A value is anything JSON, or bytes; `ttl` is in seconds.

    Each method is atomic, and a call that raises has its writes undone.

    >>> store.insert("greeting", {"text": "hello"})
    >>> store.get("greeting")
    {'text': 'hello'}
    """

    def get(self, key: Key, default: Any = None) -> Any:
        entry = current_scope().transaction.read(key_text(key))
        return decode(entry.value) if entry else default

    def insert(self, key: Key, value: Any, ttl: Ttl = None) -> None:
        """Set the key, in place of any value and expiry that it had."""
        new = Entry.new(encode(value), _expiry(ttl))
        current_scope().transaction.change(key_text(key), lambda old: new)

    def insert_if_absent(self, key: Key, value: Any = True, ttl: Ttl = None) -> bool:
        """Set the key unless it has a value. Gives whether it did."""
        new = Entry.new(encode(value), _expiry(ttl))
        return current_scope().transaction.change(key_text(key), lambda old: old or new)[0] is None

    def increment(self, key: Key, amount: int = 1, ttl: Ttl = None) -> int:
        """Add to a counter and give its new value. `ttl` applies when this creates it."""
        if type(amount) is bool or not hasattr(amount, "__index__"):  # which NumPy's integers have
            raise TypeError(f"amount must be a whole number, not {type(amount).__name__}")
        amount = int(amount)
        expires = _expiry(ttl)
        _, new = current_scope().transaction.change(
            key_text(key), lambda old: plus(old, amount, expires), counted=True
        )
        assert new
        return int(decode(new.value))

    def delete(self, key: Key) -> bool:
        """Gives whether the key had a value."""
        return current_scope().transaction.change(key_text(key), lambda old: None)[0] is not None

    def keys(self, prefix: str = "") -> list[str]:
        """The keys that start with `prefix`, sorted."""
        return current_scope().transaction.keys(key_text(prefix))

    def commit(self) -> None:
        """In a MessageSource, make the messages yielded and the keys written so far final."""
        scope = current_scope()
        if scope.on_commit:
            scope.on_commit()
        elif scope.transaction.delivery:
            raise UdfError(
                "store.commit() is for a MessageSource. Here the writes become final together "
                "with the input's outputs, so remove the call"
            )

    def __contains__(self, key: Key) -> bool:
        return current_scope().transaction.read(key_text(key)) is not None


def _expiry(ttl: Ttl) -> float | None:
    if ttl is None:
        return None
    seconds = ttl.total_seconds() if isinstance(ttl, timedelta) else ttl
    if not (isinstance(seconds, int | float) and seconds > 0):
        raise ValueError(f"ttl must be a number of seconds above 0, or a timedelta, not {ttl!r}")
    return time.time() + min(seconds, MAX_TTL)


store = Store()
