"""The classes of the JDK, Jackson and NiFi's API that processors reach for."""

import io
import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nifiapi_shim.java.containers import HashMap, JavaArray
from nifiapi_shim.java.errors import NULL_POINTER, JavaError, NotEmulated
from nifiapi_shim.java.objects import JavaObject, no_such_method, to_java


class ObjectMapper(JavaObject):
    def writeValueAsString(self, value: object) -> str:
        return json.dumps(to_java(value), default=_plain, ensure_ascii=False, separators=(",", ":"))


def _plain(value: object) -> object:
    if isinstance(value, HashMap):
        return value._read()
    if isinstance(value, JavaArray):
        return list(value)
    raise NotEmulated(f"Jackson's JSON for {type(value).__name__}")


class Optional(JavaObject):
    def __init__(self, value: Any) -> None:
        self._value = to_java(value)

    @classmethod
    def of(cls, value: Any) -> "Optional":
        if value is None:
            raise JavaError(NULL_POINTER, "Optional.of was given null")
        return cls(value)

    @classmethod
    def ofNullable(cls, value: Any) -> "Optional":
        return cls(value)

    @classmethod
    def empty(cls) -> "Optional":
        return cls(None)

    def isPresent(self) -> bool:
        return self._value is not None

    def isEmpty(self) -> bool:
        return self._value is None

    def get(self) -> Any:
        if self._value is None:
            raise JavaError("java.util.NoSuchElementException", "No value present")
        return self._value

    def orElse(self, other: Any) -> Any:
        return to_java(other) if self._value is None else self._value


class Constant(JavaObject):
    """A member of an enum."""

    def __init__(self, name: str) -> None:
        self._name = name

    def name(self) -> str:
        return self._name


class ByteStream(JavaObject):
    def __init__(self, content: bytes) -> None:
        self._stream = io.BytesIO(content)

    def readAllBytes(self) -> bytes:
        return self._stream.read()

    def close(self) -> None:
        self._stream.close()


class Runtime(JavaObject):
    @classmethod
    def getRuntime(cls) -> "Runtime":
        return cls()

    def maxMemory(self) -> int:
        return 1 << 30  # NiFi's default heap


class System(JavaObject):
    @classmethod
    def getProperty(cls, name: str) -> str | None:
        return {"user.dir": str(Path.cwd())}.get(name)  # no installation, so no nifi.properties


class Thread(JavaObject):
    @classmethod
    def currentThread(cls) -> "Thread":
        return cls()

    def getContextClassLoader(self) -> JavaObject:
        return JavaObject()


class ProcessHandle(JavaObject):
    @classmethod
    def current(cls) -> "ProcessHandle":
        return cls()

    def pid(self) -> int:
        return os.getpid()  # here Java runs in Python's process


class Relationship:
    class Builder(JavaObject):
        def name(self, name: str) -> "Relationship.Builder":
            self._name = to_java(name)
            return self

        def build(self) -> Constant:
            return Constant(self._name)


class URL(JavaObject):
    def __init__(self, path: Path) -> None:
        if not isinstance(path, Path):
            raise NotEmulated("a java.net.URL that doesn't come from a File")
        self._path = path


class URI(JavaObject):
    def __init__(self, path: Path) -> None:
        self._path = path

    def toURL(self) -> URL:
        return URL(self._path)


class File(JavaObject):
    def __init__(self, path: str) -> None:
        self._path = Path(to_java(path))

    def getName(self) -> str:
        return self._path.name

    def getPath(self) -> str:
        return str(self._path)

    def getAbsolutePath(self) -> str:
        return str(self._path.absolute())

    def exists(self) -> bool:
        return self._path.exists()

    toString = __str__ = getPath

    def toURI(self) -> URI:
        return URI(self._path.absolute())


class LoadedClass(JavaObject):
    def __init__(self, twin: Callable[[], Any]) -> None:
        self._twin = twin

    def newInstance(self) -> Any:
        return self._twin()


class URLClassLoader(JavaObject):
    """Checks that a jar holds the class, then gives the class's Python twin."""

    def __init__(
        self, twin_of: Callable[[str], Any], urls: JavaArray, parent: object = None
    ) -> None:
        if type(to_java(urls)) is not JavaArray:
            raise no_such_method(self, "<init>", urls)
        self._twin_of = twin_of
        self._jars = [url._path for url in urls]

    def loadClass(self, name: str) -> LoadedClass:
        if not any(_holds(jar, name.replace(".", "/") + ".class") for jar in self._jars):
            raise JavaError("java.lang.ClassNotFoundException", name)
        return LoadedClass(self._twin_of(name))


def _holds(jar: Path, entry: str) -> bool:
    try:
        with zipfile.ZipFile(jar) as archive:
            return entry in archive.namelist()
    except (OSError, zipfile.BadZipFile):  # Java passes over a jar that it can't read
        return False
