"""Run tasks on a Ray cluster whose nodes share the input and output folders."""

import os
import socket
from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from types import ModuleType

from pragya_tok.shards.manifest import Outcome
from pragya_tok.shards.worker import Job, Report, Task, run_task

RETRIES = 5


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def _on_loopback(ray: ModuleType) -> Iterator[None]:
    """Ray reads this setting from the environment as it is imported, which the caller's program may have done."""
    constants = ray._private.ray_constants
    before, constants.ENABLE_RAY_CLUSTER = constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        constants.ENABLE_RAY_CLUSTER = before


@contextmanager
def connected(address: str, workers: int | None) -> Iterator[ModuleType]:
    """`local` starts a cluster on loopback that makes no outside request."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        environment, options = {"RAY_USAGE_STATS_ENABLED": "0"}, {}
        if address == "local":
            # Even with statistics off, Ray asks cloud metadata services where it runs. A closed proxy stops that.
            proxies = dict.fromkeys(["http_proxy", "https_proxy"], f"http://127.0.0.1:{closed.getsockname()[1]}")
            environment |= {**proxies, "no_proxy": "127.0.0.1,localhost", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
            options = {"num_cpus": workers, "include_dashboard": False, "object_store_memory": 200 << 20}
        with _environment(environment):
            try:
                import ray
            except ImportError:
                raise OSError('--ray needs Ray. In the checkout, run: pip install ".[ray]"') from None
            with _on_loopback(ray) if address == "local" else nullcontext():
                ray.init(address, logging_level="ERROR", **options)
        try:
            yield ray
        finally:
            ray.shutdown()


def run_on_ray(
    address: str, job: Job, tasks: list[Task], workers: int | None, report: Report
) -> Generator[tuple[Task, Outcome], None, None]:
    with connected(address, workers) as ray:
        remote, shared = ray.remote(num_cpus=1, max_retries=RETRIES)(_run), ray.put(job)
        waiting = iter(tasks)
        running: dict[object, Task] = {}
        while True:
            # Twice the cluster's size keeps it busy, and lets an autoscaler see that there is more to do.
            room = (workers or 2 * int(ray.cluster_resources().get("CPU", 1))) - len(running)
            running |= {remote.remote(shared, task): task for task in islice(waiting, max(room, not running))}
            if not running:
                return
            (done,), _ = ray.wait(list(running))
            try:
                outcome = ray.get(done)
            except ray.exceptions.RayError as error:
                cause = getattr(error, "cause", None)
                if isinstance(cause, ValueError | OSError):
                    raise cause from None
                raise OSError(
                    f"Ray failed: {str(cause or error).strip().splitlines()[0]} Run the same command to resume."
                ) from None
            task = running.pop(done)
            report(task.size, 0 if outcome == task.recorded else sum(shard.tokens for shard in outcome.shards))
            yield task, outcome


def _run(job: Job, task: Task) -> Outcome:
    if not job.place.folder.is_dir():
        raise OSError(
            f"A Ray worker cannot see {job.place.folder}. Put the inputs and OUT on storage that all nodes share."
        )
    return run_task(job, task)
