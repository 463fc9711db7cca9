"""NiFi's log, as far as a processor can listen to it."""

from collections import deque

from nifiapi_shim.java.objects import JavaObject


class LoggingEvent(JavaObject):
    def __init__(self, message: str, error: BaseException) -> None:
        self._message = message
        self._error = error

    def getFormattedMessage(self) -> str:
        return self._message

    def getThrowableProxy(self) -> BaseException:
        return self._error


class CyclicBufferAppender(JavaObject):
    _name = ""
    _size = 512

    def setName(self, name: str) -> None:
        self._name = name

    def setMaxSize(self, size: int) -> None:
        self._size = size

    def start(self) -> None:
        self._events: deque[LoggingEvent] = deque(maxlen=self._size)

    def getLength(self) -> int:
        return len(self._events)

    def get(self, index: int) -> LoggingEvent:
        return self._events[index]

    def reset(self) -> None:
        self._events.clear()


class Logger(JavaObject):
    """The logger of NiFi's proxies, which gets the errors of their triggers."""

    def __init__(self) -> None:
        self._appenders: list[CyclicBufferAppender] = []

    def getLogger(self, name: str) -> "Logger":
        return self  # it is its own LoggerFactory

    def isErrorEnabled(self) -> bool:
        return True

    def addAppender(self, appender: CyclicBufferAppender) -> None:
        self._appenders.append(appender)

    def detachAppender(self, which: CyclicBufferAppender | str) -> None:
        self._appenders = [each for each in self._appenders if which not in (each, each._name)]

    def _error(self, message: str, error: BaseException) -> None:
        for appender in self._appenders:
            appender._events.append(LoggingEvent(message, error))
