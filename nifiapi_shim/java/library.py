"""The classes of the JDK and of Jackson that processors reach for."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nifiapi_shim.java.containers import HashMap, JavaArray
from nifiapi_shim.java.errors import JavaError, NotEmulated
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


class Runtime(JavaObject):
    @classmethod
    def getRuntime(cls) -> "Runtime":
        return cls()

    def maxMemory(self) -> int:
        return 1 << 30  # NiFi's default heap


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

    def toURI(self) -> URI:
        return URI(self._path.absolute())


class LoadedClass(JavaObject):
    def __init__(self, twin: Callable[[], Any]) -> None:
        self._twin = twin

    def newInstance(self) -> Any:
        return self._twin()


class URLClassLoader(JavaObject):
    """Checks that a jar holds the class, then gives the class's Python twin."""

    def __init__(self, twin_of: Callable[[str], Any], urls: JavaArray) -> None:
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
