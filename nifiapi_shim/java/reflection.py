"""Java's reflection, for the private fields that processors are known to reach."""

from typing import Any

from nifiapi_shim.java.errors import JavaError, NotEmulated
from nifiapi_shim.java.objects import JavaObject, to_java


class Reflective(JavaObject):
    """Java's private field `name` is the attribute `_field_name`."""

    def getClass(self) -> "JavaClass":
        return JavaClass(self)


class JavaClass(JavaObject):
    def __init__(self, instance: Reflective) -> None:
        self._instance = instance

    def getSuperclass(self) -> "JavaClass":
        return self

    def getDeclaredField(self, name: str) -> "Field":
        if not hasattr(self._instance, f"_field_{name}"):
            raise NotEmulated(f"the field {name} of {type(self._instance).__name__}")
        return Field(name)


class Field(JavaObject):
    def __init__(self, name: str) -> None:
        self._name = name
        self._accessible = False

    def setAccessible(self, accessible: bool) -> None:
        self._accessible = accessible

    def get(self, instance: Reflective) -> Any:
        return getattr(instance, self._attribute())

    def set(self, instance: Reflective, value: object) -> None:
        setattr(instance, self._attribute(), to_java(value))

    def _attribute(self) -> str:
        if not self._accessible:
            raise JavaError("java.lang.IllegalAccessException", f"{self._name} is private")
        return f"_field_{self._name}"
