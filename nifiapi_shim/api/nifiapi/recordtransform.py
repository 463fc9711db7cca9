"""Processors that turn one record into one record, between a Record Reader and a Record Writer."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from nifiapi.__jvm__ import _hash_map
from nifiapi._processor import Processor
from nifiapi.properties import ProcessContext


@dataclass(eq=False)
class RecordTransformResult:
    """Records with the same relationship and partition leave in one FlowFile.

    The writer infers its schema from the first of them: NiFi loses the `schema` given here.
    """

    record: Mapping[str, Any] | None = None
    schema: Any = None
    relationship: str = "success"
    partition: Mapping[str, object] | None = None

    def getRecord(self) -> Mapping[str, Any] | None:
        return self.record

    def getSchema(self) -> Any:
        return self.schema

    def getRelationship(self) -> str:
        return self.relationship

    def getPartition(self) -> Mapping[str, object] | None:
        return self.partition


class CachingAttributeMap:
    def __init__(self, delegate: Any) -> None:
        self.delegate = delegate
        self._attribute = cache(delegate.getAttribute)

    def getAttribute(self, attributeName: str) -> str | None:
        value: str | None = self._attribute(attributeName)
        return value

    def getAttributes(self) -> Any:
        return self.delegate.getAttributes()


class RecordTransform(Processor, ABC):
    """A subclass's constructor must call `super().__init__()`."""

    @abstractmethod
    def transform(
        self,
        context: ProcessContext,
        record: dict[str, Any],
        schema: Any,
        attributemap: CachingAttributeMap,
    ) -> RecordTransformResult:
        """An exception sends the whole input to `failure`."""

    def transformRecord(self, jsonarray: str, schema: Any, attributemap: Any) -> Any:
        if not hasattr(self, "arrayList"):
            raise AttributeError("arrayList is missing: __init__ must call super().__init__()")
        results, attributes = self.arrayList(), CachingAttributeMap(attributemap)
        for record in json.loads(jsonarray):
            results.add(_ForJava(self.transform(self.process_context, record, schema, attributes)))
        return results


class _ForJava:
    class Java:
        implements = ("org.apache.nifi.python.processor.RecordTransformResult",)

    def __init__(self, result: RecordTransformResult) -> None:
        self._result = result
        self._json = None if result.getRecord() is None else json.dumps(result.getRecord())

    def getRecordJson(self) -> str | None:
        return self._json

    def getSchema(self) -> Any:
        return self._result.schema

    def getRelationship(self) -> str:
        return self._result.relationship

    def getPartition(self) -> Any:
        return None if self._result.partition is None else _hash_map(self._result.partition)
