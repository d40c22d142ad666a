"""Keep signal handlers away from probes.

Python runs a handler between any two lines. One that saves a checkpoint, as Lightning's does under
Slurm, would otherwise save the weights that a probe has put in the model's place.
"""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

Handler = Callable[[int, Any], Any]
Marked = TypeVar("Marked", bound=Callable[..., Any])
_SIGNALS = sorted(signal.valid_signals())
_PROFILING = {getattr(signal, name, None) for name in ("SIGPROF", "SIGVTALRM")}
_STOPPING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU")


def never_deferred(handler: Marked) -> Marked:
    """Mark a signal handler that reads neither the model nor the tracker."""
    vars(handler)["is_never_deferred"] = True
    return handler


@contextmanager
def signals_deferred() -> Iterator[None]:
    """A block whose signals reach their Python handlers only when it has ended.

    Ctrl-C still raises `KeyboardInterrupt` at once. If it has a handler of the user's, that waits
    like any other, and a second Ctrl-C raises.
    """
    pending: dict[int, Handler] = {}

    def hold(handler: Handler, number: int, frame: Any) -> None:
        if number == signal.SIGINT and number in pending:
            raise KeyboardInterrupt
        pending[number] = handler

    def must_wait(number: int, handler: Handler) -> bool:
        is_harmless = handler is signal.default_int_handler or number in _PROFILING
        return not (is_harmless or getattr(handler, "is_never_deferred", False))

    try:
        with _intercepted(hold, must_wait, is_never_deferred=True):  # by a block inside this one
            yield
    finally:
        with ExitStack() as calls:  # each runs, even if one before it raises
            for number, handler in reversed(pending.items()):
                calls.callback(handler, number, None)


@contextmanager
def stop_signals_noted() -> Iterator[list[int]]:
    """Gives a list that grows by each signal that asks for a stop, and has a handler."""
    received: list[int] = []

    def note(handler: Handler, number: int, frame: Any) -> None:
        received.append(number)
        handler(number, frame)

    def asks_to_stop(number: int, handler: Handler) -> bool:
        is_stopping = any(number == getattr(signal, name, None) for name in _STOPPING)
        return is_stopping and handler is not signal.default_int_handler

    with _intercepted(note, asks_to_stop, is_never_deferred=False):
        yield received


@contextmanager
def _intercepted(
    instead: Callable[[Handler, int, Any], None],
    applies: Callable[[int, Handler], bool],
    is_never_deferred: bool,
) -> Iterator[None]:
    """Call `instead(handler, number, frame)` in place of the handlers for which it `applies`."""
    owner: int | None = os.getpid()

    def intercept(number: int, handler: Handler) -> None:
        def stand_in(number: int, frame: Any) -> Any:
            # A forked worker inherits this, and a handler that was set meanwhile may call it later.
            return (
                instead(handler, number, frame) if owner == os.getpid() else handler(number, frame)
            )

        def put_back() -> None:
            if signal.getsignal(number) is stand_in:
                signal.signal(number, handler)

        undo.callback(put_back)
        signal.signal(number, never_deferred(stand_in) if is_never_deferred else stand_in)

    with ExitStack() as undo:
        try:
            if threading.current_thread() is threading.main_thread():  # no other may set handlers
                for number in _SIGNALS:
                    if callable(handler := signal.getsignal(number)) and applies(number, handler):
                        intercept(number, handler)
            yield
        finally:
            owner = None
