"""Having a cluster do tracking jobs.

Ray runs in a process of its own, the driver. It ends any process that loses its head, takes over signals and prints
to standard output, none of which a caller should meet.
"""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from typing import Any

from tallycam.errors import TallycamError
from tallycam.progress import Notify, Progress
from tallycam.traffic.cluster.messages import ClusterRequest, PackedJob
from tallycam.traffic.cluster.nodes import LOCAL, check_installed, probe_head
from tallycam.traffic.cluster.worker import WorkerDetector
from tallycam.traffic.tracks.cache import code_hash
from tallycam.traffic.tracks.jobs import SEGMENT_S, FinishedSegment, TrackingJob

_EXIT_TIMEOUT_S = 20


def resolve_cluster(cluster: str) -> str:
    """Refuse, before any long work, a cluster that is not there."""
    check_installed()
    return cluster if cluster == LOCAL else probe_head(cluster)[0]


def run_on_cluster(
    cluster: str,
    jobs: Sequence[TrackingJob],
    detector: WorkerDetector,
    progress: Progress,
    notify: Notify,
) -> Generator[FinishedSegment, None, None]:
    packed_jobs = [PackedJob(pickle.dumps((job, detector)), job.video.path.name, job.first) for job in jobs]
    files = {str(job.video.path) for job in jobs} | {str(model.path) for model in detector.models}
    done_s, total_s = 0.0, sum(job.length_s for job in jobs)
    progress("Tracking", done_s, total_s or None)
    with closing(_run_driver(ClusterRequest(cluster, code_hash(), packed_jobs, files))) as messages:
        for message in messages:
            if isinstance(message, str):
                notify(message)
                continue
            index, number, content = message
            yield FinishedSegment(jobs[index].video.path, number, content)
            done_s += min(SEGMENT_S, max(0.0, jobs[index].length_s - (number - jobs[index].first) * SEGMENT_S))
            progress("Tracking", done_s, total_s or None)
    progress("Tracking", total_s, total_s)


def _run_driver(request: ClusterRequest) -> Generator[Any, None, None]:
    """Yield the driver's messages. It cleans up and exits when its input closes, even if this process is killed."""
    command = [sys.executable, "-P", "-m", "tallycam.traffic.cluster.driver"]
    with tempfile.TemporaryFile() as log:
        pipe = subprocess.PIPE
        driver = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, start_new_session=True)
        assert driver.stdin and driver.stdout
        try:
            pickle.dump(request, driver.stdin)
            driver.stdin.flush()
            while (message := pickle.load(driver.stdout)) is not None:
                if isinstance(message, TallycamError):
                    raise message
                yield message
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            log.seek(0)
            reason = log.read().decode(errors="replace").strip().rpartition("\n")[2][:300]
            reason = "its head no longer answers" if "connect to GCS" in reason else reason
            raise TallycamError(
                f"The cluster was lost ({reason or 'Ray gave no reason'}). "
                "What was tracked is stored, and the same command goes on from there."
            ) from None
        finally:
            driver.stdout.close()
            with suppress(BrokenPipeError):
                driver.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                driver.wait(_EXIT_TIMEOUT_S)
            driver.kill()
            driver.wait()
