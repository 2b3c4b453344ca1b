"""Holding the machine: alone, with a journal, and so that a signal leads to restoring it."""

import signal
import threading
from types import FrameType

from ..linux.kernel import Kernel
from .journal import Journal

_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


class Interrupted(KeyboardInterrupt):
    """SIGTERM and SIGHUP end a run as Ctrl-C does."""


class MachineLock:
    """Begins by undoing what a killed run left. Only the main thread can catch signals."""

    def __init__(self, kernel: Kernel, stops_gently: bool = False) -> None:
        """With `stops_gently`, the first signal only sets `is_asked_to_stop`."""
        self._stops_gently, self.is_asked_to_stop = stops_gently, False
        self.journal = Journal(kernel)
        self._patient = True
        self._caught: int | None = None
        on_main = threading.current_thread() is threading.main_thread()
        self._handlers = {
            number: signal.signal(number, self._catch)
            for number in _SIGNALS
            if on_main and signal.getsignal(number) is not signal.SIG_IGN  # as under nohup
        }
        try:
            self.recovered = self.journal.restore()
            self._patient = False
            self._deliver()
        except BaseException:
            self._let_go()
            raise

    def hold_signals(self) -> None:
        """From now on a signal waits until the machine is restored."""
        self._patient = True

    def close(self) -> None:
        self.hold_signals()
        try:
            self.journal.restore()
        finally:
            self._let_go()
        self._deliver()

    def _let_go(self) -> None:
        self.journal.close()
        while self._handlers:
            signal.signal(*self._handlers.popitem())

    def _catch(self, number: int, frame: FrameType | None) -> None:
        if self._stops_gently and not self.is_asked_to_stop:
            self.is_asked_to_stop = True
            return
        self._caught = number
        if not self._patient:
            self._deliver()

    def _deliver(self) -> None:
        if (number := self._caught) is not None:
            self._patient, self._caught = True, None
            raise Interrupted(f"interrupted by {signal.Signals(number).name}")
