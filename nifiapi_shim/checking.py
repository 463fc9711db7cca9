"""All that NiFi would hold against the processors in a folder."""

import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path

from nifiapi_shim import discovery
from nifiapi_shim.discovery import Finding, Listing
from nifiapi_shim.java.errors import NotEmulated
from nifiapi_shim.results import NiFiWarning
from nifiapi_shim.runner import Runner


def check(path: Path) -> tuple[list[Listing], list[Finding]]:
    """The processors that load, and the findings. `path` is a file, package or extensions folder.

    This runs each processor's module and constructor.
    """
    if is_file := path.is_file():
        files = [path]
    elif (path / "__init__.py").exists():
        files = sorted(path.glob("*.py"))
    else:
        files = discovery.visible_files(path)
    usable: dict[tuple[str, str], Listing] = {}
    findings = [] if is_file else list(_out_of_sight(path, files))
    for file in files:
        module = discovery.inspect(file)
        if not (is_file or module.listed or module.findings or _looks_like_a_processor(file)):
            continue
        found = discovery.findings(file)
        if not any(each.fatal for each in found):
            found += _load(listing := module.listed[0])
        if not any(each.fatal for each in found):
            first = usable.setdefault((listing.name, listing.version), listing)
            if first != listing:
                message = f"{first.file} has the same name and version; NiFi keeps only one"
                found.append(Finding(file, listing.line, message))
        findings += found
    return list(usable.values()), list(dict.fromkeys(findings))


def _out_of_sight(folder: Path, visible: list[Path]) -> Iterator[Finding]:
    for file in sorted(set(folder.rglob("*.py")) - set(visible)):
        hidden = any(p[0] == "." or p == "site-packages" for p in file.relative_to(folder).parts)
        for listing in () if hidden else discovery.inspect(file).listed:
            message = (
                f"NiFi won't see {listing.name}: it looks only at the folder's own modules, and "
                "at those directly inside a sub-folder that has an __init__.py"
            )
            yield Finding(file, listing.line, message)


def _looks_like_a_processor(file: Path) -> bool:
    source = file.read_bytes()
    return b"class Java" in source or b"class ProcessorDetails" in source


def _load(listing: Listing) -> list[Finding]:
    file, line = listing.file, listing.line
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NiFiWarning)  # they are among the findings
            faults = Runner(file)._declaration_faults()
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame.lineno or line for frame in frames if frame.filename == str(file.absolute())]
        installs = listing.dependencies or file.with_name("requirements.txt").exists()
        ours = isinstance(error, NotEmulated) or (
            installs and isinstance(error, ModuleNotFoundError)
        )
        verdict = "couldn't be tried here" if ours else "fails to load"
        message = f"{listing.name} {verdict}: {type(error).__name__}: {error}"
        return [Finding(file, own[-1] if own else line, message, fatal=not ours)]
    return [Finding(file, line, fault) for fault in faults]
