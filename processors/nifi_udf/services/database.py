"""A function's way to a connection pool."""

import functools
import itertools
import re
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nifi_udf.core.errors import ServiceError
from nifi_udf.services.rows import Block, Column, decode_block
from nifi_udf.services.service import Service
from nifi_udf.services.session import Session
from nifi_udf.services.values import encode

if TYPE_CHECKING:
    import pyarrow as pa

BLOCK_ROWS = 2_000  # of values, for `execute_many`

_QUERY = re.compile(r"(?i)(\s|\(|--.*\n)*(select|with|values|table|show)\b")
_WRITE = re.compile(r"(?i)\b(insert|update|delete|merge|into)\b")
_QUOTED = re.compile(r"""(?s)'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|(\$\w*\$).*?\1""")
# A block of statements also has `begin` and `end`.
_TRANSACTION = re.compile(
    r"""(?ix) ^\s* (end \b | begin [\s;]* $)
    | (^|;) \s* (commit | abort | rollback (?! \s+ (\w+\s+)? to \b) | set \s+ autocommit
        | (begin|start|end|prepare) \s+ (tran|transaction|work|deferred|immediate|exclusive)) \b"""
)


class Database(Service):
    """A parameter of this type is a property that names a DBCPService, such as a connection pool.

    Each `?` in the SQL takes one of the values, which are bound and never become SQL. An input's
    statements are one transaction, which commits when the function has succeeded.
    """

    _interface = "org.apache.nifi.dbcp.DBCPService"

    def query(self, sql: str, *values: Any) -> list[dict[str, Any]]:
        """All rows of the result, each by column name."""
        return self._rows(sql, values)

    def query_one(self, sql: str, *values: Any) -> dict[str, Any] | None:
        """The only row of the result, or None. More than one is an error."""
        rows = self._rows(sql, values, at_most_one=True)
        return rows[0] if rows else None

    def query_arrow(self, sql: str, *values: Any) -> "pa.RecordBatchReader":
        """The result as a stream, which can be read until the call ends."""
        from nifi_udf.services.arrow import reader  # MapUDF may lack pyarrow

        blocks = self._blocks(sql, values, streams=True)
        columns, has_more = next(blocks)
        return reader(columns, next(blocks), has_more, blocks)

    def execute(self, sql: str, *values: Any) -> int:
        """Run a statement, and give the number of rows that it changed."""
        return self.execute_many(sql, [values])

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        """Run a statement once for each row of values, and give the number of rows changed."""
        _check(sql)
        if not (session := self._session(writes=True)):
            with Session():
                return self.execute_many(sql, rows)
        count, rest = 0, _equally_long(map(_bound, rows))
        while block := list(itertools.islice(rest, BLOCK_ROWS)):
            session.joins(holds=True)
            request = "execute", self._name, session.attributes, sql, block
            count += session.request(self._address, self._name, *request, is_sql=True, writes=True)
        return count

    def _rows(
        self, sql: str, values: Sequence[Any], *, at_most_one: bool = False
    ) -> list[dict[str, Any]]:
        blocks = self._blocks(sql, values, streams=False)
        names = [each.name for each in next(blocks)[0]]
        rows: list[dict[str, Any]] = []
        for block in blocks:
            rows += [dict(zip(names, row, strict=True)) for row in zip(*block, strict=True)]
            if at_most_one and len(rows) > 1:
                blocks.close()
                raise ServiceError(
                    f"{self._name}: query_one found more than one row; use query, or limit it to 1"
                )
        return rows

    def _blocks(
        self, sql: str, values: Sequence[Any], *, streams: bool
    ) -> Generator[Any, None, None]:
        """Yields the columns and whether there are several blocks, and then each block."""
        bound, writes = _bound(values), _writes(sql)
        session = self._session(writes=writes)
        if session and session.joins(holds=writes or streams):
            yield from self._fetch(session, sql, bound, writes)
            return
        alone = Session(session.attributes if session else None)
        try:
            blocks = self._fetch(alone, sql, bound, writes)
            fetch = functools.partial(next, blocks, None)
            yield from iter(functools.partial(session.guarded, fetch) if session else fetch, None)
            alone.end(commit=True)
        finally:
            alone.end(commit=False)

    def _fetch(
        self, session: Session, sql: str, values: list[Any], writes: bool
    ) -> Generator[tuple[list[Column], bool] | Block, None, None]:
        request = functools.partial(session.request, self._address, self._name, is_sql=True)
        described, (block, cursor) = request(
            "query", self._name, session.attributes, sql, values, writes=writes
        )
        columns = [Column(*each) for each in described]
        if len({each.name for each in columns}) < len(columns):
            names = [each.name for each in columns]
            twice = max(names, key=names.count)
            raise ServiceError(f"{self._name}: two columns are named {twice!r}; rename one with AS")
        session.open_results += 1
        try:
            yield columns, cursor is not None
            yield decode_block(columns, block)
            while cursor:
                block, cursor = request("fetch", cursor)
                yield decode_block(columns, block)
        finally:
            session.open_results -= 1


def _bound(values: Sequence[Any]) -> list[Any]:
    if isinstance(values, str | bytes | Mapping):
        raise TypeError(f"A row of values is a tuple or a list, not a {type(values).__name__}")
    encoded = list(map(encode, values))
    for each in encoded:
        if type(each) is list or (type(each) is dict and "map" in each):
            raise TypeError(
                "Each ? takes one value, and not a list or a dict; pass them as "
                "query(sql, *values), and JSON as text"
            )
    return encoded


def _equally_long(rows: Iterable[list[Any]]) -> Iterator[list[Any]]:
    """A driver may fill a short row from the one before."""
    width = None
    for number, row in enumerate(rows, 1):
        if width not in (None, len(row)):
            raise ValueError(f"Row {number} has {len(row)} values, and those before have {width}")
        width = len(row)
        yield row


@functools.lru_cache(64)
def _check(sql: str) -> None:
    if not isinstance(sql, str):
        raise TypeError(f"The SQL must be text, not {type(sql).__name__}")
    if _TRANSACTION.search(_QUOTED.sub(" ", sql)):
        raise ServiceError(
            "SQL can't begin or end the transaction. It commits when the function has succeeded; "
            "to roll it back, raise an error"
        )


@functools.lru_cache(64)
def _writes(sql: str) -> bool:
    """Whether a query may write, as `insert ... returning` does."""
    _check(sql)
    return not _QUERY.match(sql) or bool(_WRITE.search(sql))
