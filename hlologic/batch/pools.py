"""Where work runs: processes on this machine, or a Dask cluster."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any

from hlologic.api.tables import optional
from hlologic.errors import HlologicError


class LocalPool(Executor):
    """A process pool that starts at its first task, and again after a worker's death has broken it."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._pool: ProcessPoolExecutor | None = None

    def submit(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Future[Any]:
        if self._pool is not None:
            try:
                return self._pool.submit(function, *args, **keywords)
            except BrokenProcessPool:
                self.shutdown()
        # A fork inherits the compiled rules, but is safe only without threads, which JAX always has.
        forks = sys.platform == "linux" and threading.active_count() == 1 and "jax" not in sys.modules
        context = multiprocessing.get_context("fork" if forks else "spawn")
        self._pool = ProcessPoolExecutor(self._jobs, context, _start_worker)
        return self._pool.submit(function, *args, **keywords)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stop at once, even in the middle of a file."""
        pool, self._pool = self._pool, None
        if pool is not None:
            for process in list((pool._processes or {}).values()):  # No public way before Python 3.14.
                process.terminate()
            pool.shutdown()


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C, and stops its workers.
    gc.freeze()
    gc.set_threshold(200_000, 5, 5)
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    """A worker whose parent was killed would otherwise wait for work for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def cluster(address: str) -> Iterator[tuple[Executor, int]]:
    """Yield an executor on a Dask cluster, and how many tasks the cluster runs at a time."""
    distributed = optional("distributed", "dask")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HlologicError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            print(f"Waiting for a worker to join {address}", file=sys.stderr)
        yield client.get_executor(pure=False), max(1, threads)
