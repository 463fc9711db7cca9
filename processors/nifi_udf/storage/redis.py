"""A store in Redis or Valkey, under the keys `nifi-udf:{NAME}:*`."""

import contextlib
import itertools
import math
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from nifi_udf.core.errors import Unavailable
from nifi_udf.core.masking import masked
from nifi_udf.core.urls import public
from nifi_udf.storage.backend import CLOSED, FORMAT, UNDO_SECONDS, Edit, other_format

TIMEOUT = 10
_SERIAL = 8  # bytes before each record of the log, which keep them distinct and in order


class RedisBackend:
    def __init__(self, url: str, password: str, name: str) -> None:
        self._where = public(url)
        self._secrets = [password]
        self._prefix = f"nifi-udf:{{{name}}}:"
        self._checked = self._closed = False
        self._client: Any = redis.Redis.from_url(
            url,
            password=password or None,
            socket_timeout=TIMEOUT,
            socket_connect_timeout=TIMEOUT,
            retry=Retry(NoBackoff(), 0),  # NiFi tries again, and a repeated append would double
        )

    def read(self, key: str, delivery: bytes) -> tuple[bytes | None, bytes | None]:
        records = self._undo_records(delivery)
        with self._connected() as client:
            pipe = client.pipeline(transaction=False).get(self._entry(key))
            entry, undo, has_records = pipe.hget(records, key).exists(records).execute()
        return entry, undo or (b"" if has_records else None)

    def update(self, key: str, delivery: bytes, edit: Edit) -> None:
        entry, records = self._entry(key), self._undo_records(delivery)

        def attempt(pipe: Any) -> None:
            if not (write := edit(*self.read(key, delivery))):
                return
            pipe.multi()
            if write.entry is None:
                pipe.delete(entry)
            else:
                pipe.set(entry, write.entry, pxat=write.expires and math.ceil(write.expires * 1000))
            if write.undo is None:
                pipe.hdel(records, key)
            else:
                pipe.hset(records, key, write.undo).expire(records, UNDO_SECONDS)

        with self._connected() as client:
            client.transaction(attempt, entry)

    def keys(self, prefix: str, limit: int | None = None) -> list[str]:
        """With a `limit`, they are the first that Redis finds."""
        pattern = re.sub(r"[\\*?\[\]]", r"\\\g<0>", self._entry(prefix)) + "*"
        with self._connected() as client:
            found = set(itertools.islice(client.scan_iter(pattern, count=1000), limit))
        return sorted(each.decode().removeprefix(self._entry("")) for each in found)

    def keys_to_undo(self, delivery: bytes) -> list[str]:
        with self._connected() as client:
            return [key.decode() for key in client.hkeys(self._undo_records(delivery))]

    def link(self, links: Sequence[bytes], delivery: bytes) -> None:
        with self._connected() as client:
            pipe = client.pipeline()
            for records in map(self._undo_records, links):
                pipe.hset(records, delivery.hex(), b"").expire(records, UNDO_SECONDS)
            pipe.execute()

    def forget(self, deliveries: Sequence[bytes]) -> None:
        with self._connected() as client:
            client.delete(*map(self._undo_records, deliveries))

    def append(self, records: Sequence[bytes], most: int, seconds: float) -> None:
        log, now = f"{self._prefix}log", time.time()
        with self._connected() as client:
            last = client.incrby(f"{self._prefix}serial", len(records))
            numbered = enumerate(records, last - len(records))
            members = {n.to_bytes(_SERIAL, "big") + each: now + seconds for n, each in numbered}
            pipe = client.pipeline().zadd(log, members).zremrangebyscore(log, "-inf", now)
            pipe.zremrangebyrank(log, 0, -most - 1).expire(log, math.ceil(seconds)).execute()

    def records(self, count: int, offset: int, newest_first: bool) -> list[bytes]:
        log, now = f"{self._prefix}log", f"({time.time()}"
        with self._connected() as client:
            if newest_first:
                members = client.zrevrangebyscore(log, "+inf", now, offset, count)
            else:
                members = client.zrangebyscore(log, now, "+inf", offset, count)
        return [member[_SERIAL:] for member in members]

    def close(self) -> None:
        self._closed = True
        self._client.close()

    def _entry(self, key: str) -> str:
        return f"{self._prefix}entry:{key}"

    def _undo_records(self, delivery: bytes) -> str:
        return f"{self._prefix}notes:{delivery.hex()}"

    @contextlib.contextmanager
    def _connected(self) -> Iterator[Any]:
        if self._closed:
            raise Unavailable(CLOSED)
        try:
            if not self._checked:
                self._check_format()
            yield self._client
        except redis.RedisError as error:
            # A pipeline's error quotes its command, with the user's data, before the cause.
            cause = masked(str(error).rpartition("caused error: ")[2], self._secrets)
            raise Unavailable(f"The store {self._where} can't be used: {cause}") from None

    def _check_format(self) -> None:
        if (found := self._client.get(f"{self._prefix}format")) is None:
            self._client.set(f"{self._prefix}format", FORMAT, nx=True)
        elif found != b"%d" % FORMAT:
            raise Unavailable(other_format(self._where, found.decode(errors="replace")))
        self._checked = True
