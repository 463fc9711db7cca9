"""What we know of a table that explains the errors which a wrong name or type leads to."""

import re
from typing import NamedTuple

import pyarrow as pa

from nifi_udf.core.errors import UdfError
from nifi_udf.formats.arrays.columns import listed
from nifi_udf.formats.table import Table
from nifi_udf.kinds.tables.sql import ConditionError

_OF_TYPES = TypeError, pa.ArrowNotImplementedError, pa.ArrowInvalid
_OF_NO_TYPE = re.compile(r"only use \.\w+ accessor|`null`|input types \(.*null")


class Hints(NamedTuple):
    names: list[str]
    notes: list[str]
    blank: list[str]

    @classmethod
    def of(cls, table: Table) -> "Hints":
        return cls(table.names[:50], table.notes(), table.blank())

    def add_to(self, error: BaseException) -> None:
        mistyped = isinstance(error, _OF_TYPES) and not isinstance(error, UdfError)
        mistyped = mistyped and "NoneType" not in str(error)  # which comes of an empty cell
        mistyped = mistyped and "unhashable" not in str(error)
        if isinstance(error, KeyError):
            names = ", ".join(self.names)  # unquoted, since a KeyError shows its text's repr
            error.args = (f"{' '.join(map(str, error.args))} (the table has {names})",)
        elif self.blank and _OF_NO_TYPE.search(str(error)):
            note = f"No row has a value for {listed(self.blank)}; give the type in Input Schema"
            error.args = (f"{str(error)[:300].strip()}. {note}",)
        elif (mistyped or isinstance(error, ConditionError)) and self.notes:
            error.args = (". ".join([str(error)[:300], *self.notes]),)
