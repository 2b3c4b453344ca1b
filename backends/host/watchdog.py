"""Ending a run whose policy hangs, so that the machine is given back."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from ...models import Duration, RunError


class _Overdue(BaseException):
    """No Exception, which the policy might catch."""


def _raise_overdue(*_: object) -> NoReturn:
    raise _Overdue


@contextmanager
def time_limit(limit: Duration) -> Iterator[None]:
    """Only the main thread can be interrupted."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGALRM, _raise_overdue)
    timer = signal.setitimer(signal.ITIMER_REAL, limit.seconds, limit.seconds)
    try:
        yield
    except _Overdue:
        problem = f"the policy gave no answer in {limit}; `host.policy_timeout` allows longer"
        raise RunError(problem) from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
