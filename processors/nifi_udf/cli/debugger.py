"""Stops in pdb where a script raises."""

import contextlib
import pdb
import sys
import threading
import traceback
from collections.abc import Container, Iterator
from types import TracebackType

from nifi_udf.cli.terminal import printable
from nifi_udf.core.errors import debuggers


@contextlib.contextmanager
def debugging() -> Iterator[None]:
    """Stops once for each line and type of exception. `c` goes on, and `q` stops no more."""
    seen: set[tuple[object, ...]] = set()
    turn = threading.Lock()  # async calls fail side by side
    terminal, has_quit = sys.stdout, False  # a run redirects sys.stdout

    def stop(error: BaseException, files: Container[str]) -> None:
        nonlocal has_quit
        frames = list(traceback.walk_tb(error.__traceback__))
        own = [(frame, line) for frame, line in frames if frame.f_code.co_filename in files]
        with turn:
            if (
                not own
                or has_quit
                or (place := (own[-1][0].f_code, own[-1][1], type(error))) in seen
            ):
                return
            seen.add(place)
            shown = None
            for frame, line in reversed(own):  # so that pdb starts in the script, not a library
                shown = TracebackType(shown, frame, frame.f_lasti, line)
            print(printable(f"{type(error).__name__}: {error}"), file=terminal)
            debugger = _Debugger(stdout=terminal, nosigint=True)
            debugger.reset()
            debugger.interaction(None, shown)
            has_quit = debugger.has_quit

    debuggers.append(stop)
    try:
        yield
    finally:
        debuggers.remove(stop)


class _Debugger(pdb.Pdb):
    has_quit = False

    def set_quit(self) -> None:
        self.has_quit = True
        super().set_quit()
