"""Properties that name files, folders or URLs."""

from pathlib import Path
from typing import TYPE_CHECKING

from nifiapi_shim.java.containers import ArrayList, list_of
from nifiapi_shim.java.errors import JavaError, NotEmulated
from nifiapi_shim.java.library import ByteStream, Constant, File
from nifiapi_shim.java.objects import JavaObject
from nifiapi_shim.java.validators import is_url

if TYPE_CHECKING:
    from nifiapi.properties import ResourceDefinition


class ResourceReference(JavaObject):
    def __init__(self, text: str, definition: "ResourceDefinition") -> None:
        self._text, self._path = text, Path(text.strip()).absolute()
        on_disk = definition.allow_file or definition.allow_directory
        if definition.allow_url and is_url(text.strip()):
            self._type = "URL"
        elif definition.allow_text and not (on_disk and _looks_like_a_path(text.strip())):
            self._type = "TEXT"
        else:
            self._type = "DIRECTORY" if self._path.is_dir() else "FILE"

    def getResourceType(self) -> Constant:
        return Constant(self._type)

    def getLocation(self) -> str | None:
        return {"URL": self._text.strip(), "TEXT": None}.get(self._type, str(self._path))

    def asFile(self) -> File | None:
        return None if self._type in ("URL", "TEXT") else File(str(self._path))

    def isAccessible(self) -> bool:
        return self._type in ("URL", "TEXT") or self._path.exists()

    def read(self) -> ByteStream:
        if self._type == "URL":
            raise NotEmulated("reading a resource from a URL")
        try:
            return ByteStream(
                self._text.encode() if self._type == "TEXT" else self._path.read_bytes()
            )
        except OSError as error:
            raise JavaError("java.io.FileNotFoundException", str(error)) from None


class ResourceReferences(JavaObject):
    def __init__(self, text: str | None, definition: "ResourceDefinition") -> None:
        self._all = [ResourceReference(each, definition) for each in _parts(text or "")]
        if any(each._type == "TEXT" for each in self._all):
            self._all = [ResourceReference(text or "", definition)]

    def asList(self) -> ArrayList:
        return list_of(self._all)

    def asLocations(self) -> ArrayList:
        return list_of(filter(None, (each.getLocation() for each in self._all)))

    def getCount(self) -> int:
        return len(self._all)


def reason_against(text: str, definition: "ResourceDefinition") -> str | None:
    if definition.allow_text:
        return None
    found = ResourceReferences(text, definition)._all
    if not (definition.allow_file or definition.allow_directory):
        found = [each for each in found if each._type == "URL"]
    if not found:
        return "No resources were specified"
    if len(found) > 1 and not definition.allow_multiple:
        return f"Property only supports a single Resource but {len(found)} resources were specified"
    refused = {"FILE": not definition.allow_file, "DIRECTORY": not definition.allow_directory}
    for each in found:
        if each.isAccessible() and refused.get(each._type):
            return (
                f"Specified Resource is a {each._type} but this property does not allow this "
                "type of resource"
            )
    missing = [str(each._path) for each in found if not each.isAccessible()]
    if missing:
        listed = ", ".join(missing)
        return f"The specified resource(s) do not exist or could not be accessed: [{listed}]"
    return None


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _looks_like_a_path(text: str) -> bool:
    try:
        return Path(text).is_absolute() or Path(text).exists()
    except OSError:  # too long for a name
        return False
