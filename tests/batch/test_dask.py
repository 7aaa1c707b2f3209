import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from hlologic import batch
from hlologic.batch.cluster import Cluster
from tests.cli.running import run
from tests.cli.samples import IDLE, IDLE_COPY

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.usefixtures("dump")
NO_WORKERS = {"n_workers": 0, "host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """A scheduler on loopback, and two workers that start in a folder with none of the test's files."""
    elsewhere = tmp_path_factory.mktemp("workers")
    with distributed.LocalCluster(**NO_WORKERS) as cluster:
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        flags = ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        flags += ["--dashboard-address", "127.0.0.1:0"]
        with ExitStack() as stack:
            for _ in range(2):
                process = stack.enter_context(
                    subprocess.Popen(worker + flags, cwd=elsewhere, stderr=subprocess.DEVNULL)
                )
                stack.callback(process.kill)
            cluster.wait_for_workers(2, timeout=120)
            yield cluster.scheduler_address


@pytest.mark.parametrize(
    "command", [("check", "dump", *IDLE), ("query", "dump", "idle_copy(i, o, n)", "--rules", "idle.dl")]
)
def test_a_cluster_prints_what_one_process_does(address, command):
    Path("idle.dl").write_text('.include "inner.dl"\n')
    Path("inner.dl").write_text(IDLE_COPY)
    Path("dump/m0.hlo").write_text("HloModule cut")
    alone = run(*command, "--format", "json", "--no-cache", "--jobs", "1")
    assert "copy.5" in alone.out
    assert run(*command, "--format", "json", "--no-cache", "--scheduler", address) == alone


def test_a_large_file_travels_without_a_warning(address, recwarn):
    Path("large.hlo").write_text(Path("clean.hlo").read_text() + "// padding\n" * 1_000_000)
    assert run("query", "large.hlo", "root(c, i)", "--count", "--scheduler", address) == (0, "1\n", "")
    assert [caught for caught in recwarn if "large graph" in str(caught.message)] == []


def test_a_lost_scheduler_fails_each_file_by_name():
    with distributed.LocalCluster(**NO_WORKERS) as cluster, Cluster(cluster.scheduler_address) as executor:
        # With no worker the work stays under way until the scheduler goes.
        threading.Timer(1, cluster.close).start()
        results = list(batch.check("dump", executor=executor, cache=False))
    assert [error.file for result in results for error in result.errors] == [
        f"dump/m{n}.hlo" for n in range(6)
    ]


def test_an_address_that_is_not_one():
    result = run("check", "dump", "--scheduler", "nonsense://", "--format", "json")
    assert result.code == 2
    assert "cannot reach a Dask scheduler" in result.json["errors"][0]["message"]
