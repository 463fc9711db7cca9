"""py4j's `gateway` and `jvm`: Java classes by name."""

import pkgutil
from collections.abc import Mapping
from functools import partial
from typing import Any

from nifiapi_shim.java import bridge, library, logback
from nifiapi_shim.java.containers import ArrayList, HashMap, JavaArray
from nifiapi_shim.java.errors import NotEmulated

ON_THE_CLASS_PATH: Mapping[str, Any] = {
    "ch.qos.logback.core.read.CyclicBufferAppender": logback.CyclicBufferAppender,
    "com.fasterxml.jackson.databind.ObjectMapper": library.ObjectMapper,
    "java.io.File": library.File,
    "java.lang.Object": object,
    "java.lang.ProcessHandle": library.ProcessHandle,
    "java.lang.Runtime": library.Runtime,
    "java.lang.String": str,
    "java.lang.System": library.System,
    "java.lang.Thread": library.Thread,
    "java.net.URL": library.URL,
    "java.util.ArrayList": ArrayList,
    "java.util.HashMap": HashMap,
    "java.util.LinkedHashMap": HashMap,
    "java.util.Optional": library.Optional,
    "org.apache.nifi.processor.Relationship": library.Relationship,
}

# The Python twins of classes that a processor loads from a jar, imported on first use.
IN_JARS = {
    "nifiudf.Internals": "nifiapi_shim.java.internals:Internals",
    "nifiudf.Mover": "nifiapi_shim.java.mover:Mover",
    "nifiudf.Records": "nifiapi_shim.java.records:Records",
    "nifiudf.Services": "nifiapi_shim.services.server:Services",
    "nifiudf.Watchdog": "nifiapi_shim.java.internals:Watchdog",
    "nifiudf.Windows": "nifiapi_shim.java.windows:Windows",
}


class Gateway:
    def __init__(self, supplied: Mapping[str, Any] | None = None) -> None:
        self.logger = logback.Logger()
        self._classes = {
            **ON_THE_CLASS_PATH,
            "java.net.URLClassLoader": partial(library.URLClassLoader, self._twin),
            "org.slf4j.LoggerFactory": self.logger,
            **(supplied or {}),
        }
        self.jvm = JavaPackage(self._classes)

    def new_array(self, java_class: Any, length: int) -> JavaArray:
        return JavaArray(length)

    def _twin(self, name: str) -> Any:
        if name in IN_JARS and name not in self._classes:
            return pkgutil.resolve_name(IN_JARS[name])
        return _java_class(self._classes, name)


class JavaPackage:
    def __init__(self, classes: Mapping[str, Any], prefix: str = "") -> None:
        self._classes = classes
        self._prefix = prefix

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        bridge.count("jvm lookup")
        if name[0].isupper():
            return _java_class(self._classes, self._prefix + name)
        return JavaPackage(self._classes, f"{self._prefix}{name}.")


def _java_class(classes: Mapping[str, Any], name: str) -> Any:
    if name not in classes:
        raise NotEmulated(f"the Java class {name}; supply one with Runner(java_classes=...)")
    return classes[name]
