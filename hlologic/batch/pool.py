"""A pool of processes on this machine."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import connection
from typing import Any


class LocalPool(Executor):
    """A process pool that starts at its first task, and again after a worker's death has broken it."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._running: tuple[ProcessPoolExecutor, threading.Thread] | None = None

    def submit(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Future[Any]:
        if self._running:
            try:
                return self._running[0].submit(function, *args, **keywords)
            except (BrokenProcessPool, OSError):
                self.shutdown()
        # A fork inherits the compiled rules, but is safe only without threads, which JAX always has.
        forks = sys.platform == "linux" and threading.active_count() == 1 and "jax" not in sys.modules
        context = multiprocessing.get_context("fork" if forks else "spawn")
        pool = ProcessPoolExecutor(self._jobs, context, _start_worker)
        future = pool.submit(function, *args, **keywords)
        self._running = pool, threading.Thread(target=_watch, args=(pool,), daemon=True)
        self._running[1].start()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stop at once, even in the middle of a file."""
        if self._running:
            (pool, watcher), self._running = self._running, None
            _terminate(pool)
            watcher.join()
            pool.shutdown()


# These two reach into the pool, which has no public way to stop its workers before Python 3.14.
def _terminate(pool: Any) -> None:
    for process in list(pool._processes.values()):
        process.terminate()


def _watch(pool: Any) -> None:
    """A pool waits for ever for the rest of a result whose worker died while sending it. End that wait."""
    while not connection.wait([process.sentinel for process in list(pool._processes.values())], timeout=1):
        pass
    _terminate(pool)
    pool._result_queue._writer.close()


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C, and stops its workers.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()
    gc.set_threshold(200_000, 5, 5)
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    """A worker whose parent was killed would otherwise wait for work for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
