"""Our exceptions, and the description of any exception that travels with a failed input."""

import traceback
from collections.abc import Callable, Collection, Container
from dataclasses import dataclass, replace
from pathlib import PurePath

from pydantic_core import ValidationError

from nifi_udf.core.masked_output import secrets_in_use, without_secrets
from nifi_udf.core.masking import masked

MAX_MESSAGE = 2_000  # attributes live in NiFi's heap
MAX_TRACEBACK = 10_000

# Each gets a script's exceptions, and its files. While there is one, no function runs in a worker.
debuggers: list[Callable[[BaseException, Container[str]], None]] = []


class UdfError(Exception):
    """The base of the errors that nifi-udf raises."""


class ScriptError(UdfError):
    """The script or its settings are wrong, so the processor can't start."""


class ContentError(UdfError, ValueError):
    """An input's content is not what the function asks for."""


class PropertyError(UdfError, ValueError):
    """A property's value doesn't evaluate, or doesn't fit its parameter."""

    @classmethod
    def in_expression(cls, name: str, cause: str) -> "PropertyError":
        return cls(f"The Expression Language in {name!r} failed on this input: {cause}")


class ResultError(UdfError, TypeError):
    """The function's result can't become a FlowFile."""


class LimitError(UdfError):
    """An input or its results are past a stated limit."""

    @classmethod
    def of_outputs(cls, limit: int) -> "LimitError":
        return cls(
            f"One input gave more than {limit:,} outputs; put more into each, or raise Max Outputs"
        )


class SkipThresholdExceededError(LimitError):
    """More was skipped than `on_error` allows."""


class Rejected(UdfError):
    """The function has sent its input to `failure`. No error policy applies to that."""

    def __init__(self, attributes: dict[str, str | None]) -> None:
        super().__init__("The function sent this input to failure")
        self.attributes = attributes


class RepeatedInput(UdfError):
    """An input that came again has lost outputs, since its first try wrote to a database."""


class Unavailable(UdfError):
    """Raise it when something is down. The input then stays queued, and is tried again later.

    A bulletin shows the message. No error policy applies to it.
    """


def portable(error: Unavailable) -> Unavailable:
    """For another process, which has neither a script's own subclass nor its own secrets."""
    return Unavailable(without_secrets(str(error)))


class ServiceError(UdfError):
    """A controller service has refused a request, such as a statement that is wrong for this input.

    Attributes:
        sql_state: The database's SQLSTATE, if it gave one.
        classes: The names of the Java exceptions' classes, and of their superclasses.
    """

    def __init__(self, message: str, sql_state: str = "", classes: Collection[str] = ()) -> None:
        super().__init__(message)
        self.sql_state = sql_state
        self.classes = classes


@dataclass(frozen=True)
class Failure:
    """Why an input failed, as plain text that can leave the process."""

    type: str
    message: str
    location: str
    traceback: str = ""
    given: dict[str, str | None] | None = None  # the attributes of a failure on purpose

    @classmethod
    def of(cls, error: BaseException, files: Container[str], fallback: str) -> "Failure":
        """Describe `error`, located at its innermost frame in one of the script's `files`."""
        failure = cls._unmasked(error, files, fallback)
        secrets = secrets_in_use()  # a script's own are known only in the process that loaded it
        return failure.fit_to_show(secrets) if secrets else failure

    @classmethod
    def _unmasked(cls, error: BaseException, files: Container[str], fallback: str) -> "Failure":
        if isinstance(error, Relayed):
            return replace(error.failure, message=error.failure.message + _notes(error))
        if isinstance(error, Rejected):
            return cls(type(error).__name__, str(error), fallback, given=error.attributes)
        for debugger in debuggers:
            debugger(error, files)
        frames = traceback.extract_tb(error.__traceback__)
        own = [index for index, frame in enumerate(frames) if frame.filename in files]
        if not own:
            return cls(type(error).__name__, _message(error) + _notes(error), fallback)
        last = frames[own[-1]]
        stack = "".join(traceback.format_list(frames[own[0] :]))
        where = location(last.filename, last.lineno)
        return cls(type(error).__name__, _message(error) + _notes(error), where, stack)

    def fit_to_show(self, secrets: Collection[str]) -> "Failure":
        """The same failure, masked and cut to the length of an attribute."""
        return replace(
            self,
            message=shown(self.message, secrets),
            traceback=shown(self.traceback, secrets, MAX_TRACEBACK),
            given=self.given and {k: v and masked(v, secrets) for k, v in self.given.items()},
        )

    @property
    def attributes(self) -> dict[str, str | None]:
        own = zip(ERROR_ATTRIBUTES, (self.type, self.message, self.location), strict=True)
        return {**dict(own), **(self.given or {})}

    def __str__(self) -> str:
        return f"{self.location}: {self.type}: {self.message}"


class Relayed(UdfError):
    """An exception that was described where it arose, in another process."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.failure = failure


ERROR_ATTRIBUTES = ("udf.error.type", "udf.error.message", "udf.error.location")


def location(filename: str, line: int | None) -> str:
    return f"{PurePath(filename).name}:{line}"


def shown(text: str, secrets: Collection[str], limit: int = MAX_MESSAGE) -> str:
    """The first `limit` characters of the masked text."""
    return masked(text[: limit * 10], secrets)[:limit]  # more, as masking shortens it


def explain(error: ValidationError) -> str:
    """pydantic's findings without the values, which may be secret or huge."""
    return "; ".join(
        f"{'.'.join(map(str, finding['loc']))}: {finding['msg']}".removeprefix(": ")
        for finding in error.errors(include_input=False, include_url=False)[:20]
    )


def add_note(error: BaseException, note: str) -> None:
    """As Python 3.11's method of that name. A failure's message ends with the notes."""
    vars(error).setdefault("__notes__", []).append(note)


def _notes(error: BaseException) -> str:
    return "".join(f" ({note})" for note in vars(error).get("__notes__", ()))


def _message(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"sys.exit({error.code!r}) was called; return a result or raise an exception instead"
    if isinstance(error, ValidationError):
        return f"not a valid {error.title}: {explain(error)}"
    try:
        return str(error) or type(error).__name__
    except Exception:  # a broken __str__ must not cost the rest of the batch
        return type(error).__name__
