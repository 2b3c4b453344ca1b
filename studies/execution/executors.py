"""Where runs happen: in threads or local processes, on a Dask cluster, or one by one."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from ...models import InputError, RunError
from ...traces.sharing import sharing

MOST_WORKERS = 1024
WAKE_SECONDS = 0.2  # once Polars is loaded, Ctrl-C cannot end a wait that has no timeout
_CLUSTER_BACKLOG = 4096  # enough for an adaptive cluster to see that it should grow
_CONNECT_SECONDS = 10

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Workers:
    open: Callable[[], AbstractContextManager[Executor]]
    backlog: int  # how many runs to hand over ahead of their results
    in_this_process: bool = False


def choose_workers(
    count: int | None, scheduler: str | None, backend: str, prefer_threads: bool = False
) -> Workers:
    """Threads start at once and suit a few runs; processes scale, and survive a crash."""
    if count is not None and not 1 <= count <= MOST_WORKERS:
        raise InputError(f"workers = {count}: allowed: 1 to {MOST_WORKERS}")
    if backend != "sim":
        if scheduler or (count or 1) > 1:
            raise InputError(
                f"runs on the {backend} backend would disturb each other, so they go one at a "
                "time, with no workers or scheduler"
            )
        return Workers(_OneByOne, backlog=1, in_this_process=True)
    if scheduler:
        if count:
            raise InputError("give workers or a scheduler, not both: a cluster has its own")
        return Workers(lambda: _cluster(scheduler), _CLUSTER_BACKLOG)
    if prefer_threads and not count:
        threads = os.cpu_count() or 1
        return Workers(lambda: ThreadPoolExecutor(threads), threads, in_this_process=True)
    import loky  # type: ignore[import-untyped]

    processes = count or loky.cpu_count()
    return Workers(lambda: _pool(processes), backlog=4 * processes)


class _OneByOne(Executor):
    def submit(
        self,
        function: Callable[_Arguments, _Result],
        /,
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> Future[_Result]:
        future: Future[_Result] = Future()
        future.set_result(function(*args, **kwargs))
        return future


@contextmanager
def _pool(processes: int) -> Iterator[Executor]:
    import loky

    one_thread = dict.fromkeys(("OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
    pool = loky.ProcessPoolExecutor(
        processes, initializer=_serve, initargs=(os.getpid(),), env=one_thread
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """Ctrl-C and standard output are the parent's, and a worker does not outlive it."""

    def watch() -> None:
        with sharing():  # for as long as the worker lives
            while os.getppid() == parent:
                time.sleep(WAKE_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        import distributed
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install distributed") from None
    connect: Any = distributed.Client  # which has no annotations
    try:
        client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(f"scheduler {address}: {error}") from None
    except OSError as error:
        raise RunError(f"scheduler {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
