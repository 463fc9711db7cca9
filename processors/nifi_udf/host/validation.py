"""Checks that a script loads. That runs in another process, where a crash or a hang is harmless."""

import contextlib
import functools
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from nifi_udf.calling.survey import surveying
from nifi_udf.core.errors import ScriptError
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import CodeByFile
from nifi_udf.host.parameters import Descriptor, listed, services_on_ray, strays
from nifi_udf.host.properties import called_for, placement_of
from nifi_udf.kinds.kind import Kind
from nifi_udf.scripts.imports import already_imported
from nifi_udf.scripts.properties import FUNCTION, SCRIPT, fetch_script, script_source
from nifi_udf.workers.environment import Environment
from nifi_udf.workers.trial import StillLoading, Trial, load_seconds

RECHECK_SECONDS = 60.0  # a failed load may mend with no edit, as when a package gets installed

Stamps = dict[Path, tuple[int, int] | None]


@dataclass(frozen=True)
class Verdict:
    problem: str = ""
    relationships: tuple[str, ...] | None = None  # None if the script wasn't loaded
    stamps: Stamps = field(default_factory=dict)  # of the files that it rests on
    parameters: tuple[Descriptor, ...] | None = None  # None likewise
    relevant: frozenset[str] = frozenset()  # the advanced properties that the script calls for


class Validator:
    """Keeps a verdict until the settings or the files change. NiFi asks every few seconds."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self._lock = threading.Lock()
        self._settings: Settings | None = None
        self._started = 0.0
        self._trial: Trial[Verdict] | None = None
        self._verdict = Verdict()

    def check(self, settings: Settings) -> Verdict:
        with self._lock:
            if settings != self._settings or self._is_stale():
                self._begin(settings)
            if self._trial:
                self._await(self._trial)
            return self._verdict

    def _is_stale(self) -> bool:
        due = self._verdict.problem and time.monotonic() > self._started + RECHECK_SECONDS
        edited = self._verdict.stamps != _stamps(self._verdict.stamps)
        return edited or bool(due and not self._trial)

    def _begin(self, settings: Settings) -> None:
        if self._trial:
            self._trial.close()
        self._settings = self._trial = None
        source = script_source(settings)
        try:
            fetch_script(settings)
        except ScriptError as error:  # as a verdict, so that the host isn't asked every few seconds
            self._settings, self._started = settings, time.monotonic()
            self._verdict = Verdict(str(error))
            return
        placement = placement_of(settings)
        roots = _roots(source)
        self._settings, self._started = settings, time.monotonic()
        self._verdict = Verdict(stamps=_stamps(roots))
        if placement.environment and not _builds_in_time(placement.environment):
            # Valid for now: the start waits for the packages, or reports why there are none.
            self._verdict.stamps[placement.environment.folder] = None
        elif not placement.in_worker and isinstance(source, Path) and already_imported(source):
            # Its top-level code has run here, so there is nothing to risk. Another process
            # would run that code again, and miss what has been changed in the module since.
            self._verdict = try_loading(self._kind, settings, roots, in_worker=False)
        else:
            job = functools.partial(
                try_loading, self._kind, settings, roots, in_worker=placement.in_worker
            )
            self._trial = Trial(job, placement.sandbox)

    def _await(self, trial: Trial[Verdict]) -> None:
        try:
            self._verdict = trial.answer()
        except ScriptError as error:
            self._verdict = Verdict(str(error), stamps=self._verdict.stamps)
            if isinstance(error, StillLoading):
                return
            self._started = time.monotonic()
        trial.close()
        self._trial = None


def try_loading(
    kind: Kind, settings: Settings, roots: Iterable[Path], *, in_worker: bool
) -> Verdict:
    before = _stamps(roots)
    sources: CodeByFile = {}
    with surveying() as survey:
        try:
            with kind.load(settings, sources, trial=True) as udf:
                files = b"\n".join(sources.values()).decode(errors="replace")
                code = "\n".join([settings[SCRIPT], settings[FUNCTION], files])
                verdict = Verdict(
                    next(iter(survey.problems), services_on_ray(survey, settings)),
                    udf.relationships,
                    parameters=listed(survey, settings, code),
                    relevant=called_for(code, is_async=udf.is_async, in_worker=in_worker),
                )
                if stray := strays(survey, settings, udf.name):
                    verdict = replace(verdict, problem=f"{stray}. {verdict.problem}".strip())
        except ScriptError as error:
            verdict = Verdict(next(iter(survey.problems), str(error)))
    return replace(verdict, stamps=_stamps(map(Path, sources)) | before)


def _builds_in_time(environment: Environment) -> bool:
    def build() -> None:
        with contextlib.suppress(ScriptError, OSError):
            environment.build()

    thread = threading.Thread(target=build, daemon=True)
    thread.start()
    thread.join(load_seconds())
    return environment.is_built


def _roots(source: str | Path) -> list[Path]:
    return [source, *source.glob("*.py")] if isinstance(source, Path) else []


def _stamps(paths: Iterable[Path]) -> Stamps:
    stamps: Stamps = {}
    for path in paths:
        try:
            status = path.stat()
            stamps[path] = status.st_mtime_ns, status.st_size
        except OSError:
            stamps[path] = None
    return stamps
