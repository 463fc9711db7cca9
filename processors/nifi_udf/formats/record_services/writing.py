"""From Arrow to the blocks and the schema that a Record Writer is given."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from nifi_udf.core.errors import ResultError
from nifi_udf.formats.arrays.casting import UNFIT, cast, is_binary, is_list, is_text, plain_type
from nifi_udf.formats.arrays.text import spell
from nifi_udf.formats.record_services import INTEGER_BITS, Node, offsets_of
from nifi_udf.formats.record_services.reading import Column

_BLOCK_BYTES = 2 << 20  # each is in NiFi's heap for a while
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_OF_ANY_SHAPE = ("schemaName", "namespace")  # a record keeps these when its fields change
_UUID = "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"
_NUMBER = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|NaN|Infinity)"
_SPELLED = {"string", "boolean", "float", "double", *INTEGER_BITS}

Test = Callable[[pa.Array], bool]


class Blocks:
    """One table's rows. `given` is the input's root, if a Record Reader has read that."""

    def __init__(self, schema: pa.Schema, given: Column | None) -> None:
        self._root = _Field("", pa.struct(list(schema)), given)

    def encode(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Buffer]:
        for batch in batches:
            step = max(1, len(batch) * _BLOCK_BYTES // max(1, batch.nbytes))
            for start in range(0, len(batch), step):
                rows = self._root.encode(batch[start : start + step].to_struct_array())
                yield pa.record_batch({"row": rows}).serialize()

    def schema(self) -> Node:
        """Only the last row tells which of the reader's types still hold."""
        return self._root.node()[0]


class _Field:
    """A field at any depth. It has the reader's type for it for as long as its values fit that."""

    def __init__(self, name: str, kind: pa.DataType, given: Column | None, path: str = "") -> None:
        self._name, self._path, self._type = name, path or name, plain_type(kind)
        self._declared = given.declared if given else []
        self._has_nulls = False
        self._own = _node(self._type, self._path)
        if given and given.is_choice and given.type == self._type:
            self._own = {"type": "choice"}
        self._narrow = _narrower(self._type, self._declared)
        inner = given.children if given else {}
        self._children = [
            _Field(key, each, inner.get(key), self._path) for key, each in _parts(self._type)
        ]

    def encode(self, values: pa.Array, absent: int = 0) -> pa.Array:
        """`absent` of the nulls are those of the record around it."""
        self._has_nulls |= values.null_count > absent
        try:
            values = values if values.type == self._type else values.cast(self._type)
            if self._narrow and not self._narrow[1](values):
                self._narrow = None
            if not types.is_nested(self._type):
                return _stored(values)
        except UNFIT as error:
            raise ResultError(
                f"The column {self._path!r} can't be given to a Record Writer: {error}"
            ) from None
        nulls = values.is_null()
        if types.is_struct(self._type):
            pairs = zip(self._children, values.flatten(), strict=True)
            arrays = [field.encode(each, values.null_count) for field, each in pairs]
            names = self._type.names
            return pa.StructArray.from_arrays(arrays, names, mask=nulls) if arrays else values
        (item,) = self._children
        if types.is_map(self._type):
            values = values.cast(pa.list_(pa.struct([self._type.key_field, self._type.item_field])))
            keys, items = values.flatten().flatten()
            inner = pa.StructArray.from_arrays([spell(keys), item.encode(items)], ["key", "value"])
        else:
            inner = item.encode(values.flatten())
        return pa.ListArray.from_arrays(offsets_of(pc.list_value_length(values)), inner, mask=nulls)

    def node(self) -> tuple[Node, bool]:
        """Its type, and whether the reader's schema still describes it."""
        inner = [each.node() for each in self._children]
        node = dict(self._narrow[0] if self._narrow else self._own)
        node.setdefault("children", [each for each, _ in inner])
        declared = next((each for each in self._declared if each["type"] == node["type"]), {})
        is_same = bool(declared) and all(same for _, same in inner)
        if inner or node["type"] == "string":  # as one option of a choice, it could become another
            is_same &= len(self._declared) == 1
        if node["type"] == "record":
            is_same &= _names(node) == _names(declared)
            kept = declared.keys() - {"children"} if is_same else declared.keys() & _OF_ANY_SHAPE
            node |= {key: declared[key] for key in kept}
        elif node["type"] == "decimal":
            is_same &= all(node[key] == declared.get(key) for key in ("precision", "scale"))
        field = self._declared[0] if self._declared else {}
        may_be_null = field.get("nullable", True)
        node |= {"name": self._name, "aliases": field.get("aliases", [])}
        node["nullable"] = may_be_null or self._has_nulls
        return node, (is_same or bool(self._narrow)) and node["nullable"] == may_be_null


def _names(record: Node) -> list[str]:
    return [each["name"] for each in record.get("children", ())]


def _parts(kind: pa.DataType) -> list[tuple[str, pa.DataType]]:
    if types.is_map(kind):
        return [("value", kind.item_type)]
    if types.is_struct(kind):
        return [(each.name, each.type) for each in kind]
    return [("item", kind.value_type)] if is_list(kind) else []


def _node(kind: pa.DataType, path: str) -> Node:
    if types.is_decimal(kind):
        return {"type": "decimal", "precision": kind.precision, "scale": kind.scale}
    if types.is_timestamp(kind):
        return {"type": "timestamp", "perSecond": _PER_SECOND[kind.unit], "local": not kind.tz}
    names = {
        "boolean": types.is_boolean(kind),
        "int": types.is_integer(kind) and (kind.bit_width < 32 or kind == pa.int32()),
        "long": types.is_integer(kind),
        "double": types.is_float64(kind),
        "float": types.is_floating(kind),
        "string": is_text(kind) or types.is_null(kind),
        "bytes": is_binary(kind),
        "uuid": kind == pa.uuid(),
        "date": types.is_date(kind),
        "time": types.is_time(kind),
        "map": types.is_map(kind),
        "array": is_list(kind),
        "record": types.is_struct(kind),
    }
    if not any(names.values()):
        raise ResultError(
            f"NiFi's records have no type for the {kind} in {path!r}; convert it in the function"
        )
    return {"type": next(name for name, fits in names.items() if fits)}


def _stored(values: pa.Array) -> pa.Array:
    kind = values.type
    if types.is_date(kind) or types.is_time(kind):
        whole = pa.date32() if types.is_date(kind) else pa.time32("ms")
        return values.cast(whole).cast(pa.int32()).cast(pa.int64())
    if types.is_integer(kind) or types.is_timestamp(kind):
        return values.cast(pa.int64())
    if types.is_floating(kind):
        return values.cast(pa.float64())
    if is_binary(kind):
        return values.cast(pa.binary())
    return values if types.is_boolean(kind) else cast(values, pa.string())


def _narrower(kind: pa.DataType, declared: list[Node]) -> tuple[Node, Test] | None:
    """The reader's type, if the function saw a wider one, and the test of whether values fit it."""
    names = {each["type"] for each in declared}
    if kind == pa.string() and len(names) > 1 and names <= _SPELLED:
        choice = {"type": "choice", "spelled": True, "children": declared}
        return choice, lambda values: _keep_their_spelling(values, names)
    if len(declared) != 1:
        return None
    node, name = declared[0], declared[0]["type"]
    tests: dict[tuple[pa.DataType, str], Test] = {
        (pa.int64(), "byte"): lambda values: _all_within(values, 8),
        (pa.int64(), "short"): lambda values: _all_within(values, 16),
        (pa.int64(), "int"): lambda values: _all_within(values, 32),
        (pa.float64(), "float"): _are_floats,
        (pa.decimal128(38, 0), "bigint"): lambda values: True,
        (pa.string(), "uuid"): lambda values: _all(pc.match_substring_regex(values, _UUID)),
        (pa.string(), "char"): lambda values: _all(pc.equal(pc.binary_length(values), 1)),
        (pa.string(), "enum"): lambda values: _all_among(values, node["symbols"]),
    }
    return (node, tests[kind, name]) if (kind, name) in tests else None


def _all(flags: pa.Array) -> bool:
    return not flags.false_count


def _all_among(values: pa.Array, symbols: list[str]) -> bool:
    return _all(pc.is_in(values.drop_null(), pa.array(symbols, pa.string())))


def _all_within(values: pa.Array, bits: int) -> bool:
    ends = pc.min_max(values).as_py().values()
    return all(each is None or -(1 << bits - 1) <= each < 1 << bits - 1 for each in ends)


def _are_floats(values: pa.Array) -> bool:
    """Whether 32 bits spell each the same."""
    short = values.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    return _all(pc.or_(pc.equal(short, values), pc.is_nan(values)))


def _keep_their_spelling(texts: pa.Array, options: Collection[str]) -> bool:
    """A writer gives each text the first option that can read it, so 007 would become 7."""
    if "string" in options:
        texts = texts.filter(pc.match_substring_regex(texts, f"^({_NUMBER}|(?i:true|false))$"))
    bits = max(INTEGER_BITS.get(each, 0) for each in options)
    fractions = []
    for text in texts.drop_null().unique().to_pylist():
        if "boolean" in options and text.lower() in ("true", "false"):
            fits = text.islower()
        elif bits and re.fullmatch(r"[-+]?\d{1,30}", text) and abs(int(text)) < 1 << bits - 1:
            fits = str(int(text)) == text
        elif {"float", "double"} & {*options} and re.fullmatch(_NUMBER, text):
            fits = True
            fractions.append(text)
        else:
            fits = "string" in options
        if not fits:
            return False
    given = pa.array(fractions, pa.string())
    numbers = given.cast(pa.float64())
    return spell(numbers).equals(given) and ("float" not in options or _are_floats(numbers))
