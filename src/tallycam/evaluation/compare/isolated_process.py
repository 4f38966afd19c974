"""Measuring in a process of its own, so that the peak memory is one method's, and running out of it stops no other."""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec

from tallycam.errors import TallycamError
from tallycam.evaluation.compare.results import Measurement

Arguments = ParamSpec("Arguments")


def measure_in_subprocess(
    job: Callable[Arguments, list[Measurement]], *arguments: Arguments.args, **options: Arguments.kwargs
) -> list[Measurement]:
    """The faces travel through a pipe, and never touch the disk."""
    order = pickle.dumps((job, arguments, options), pickle.HIGHEST_PROTOCOL)
    ended = subprocess.run([sys.executable, "-P", "-m", __name__], input=order, capture_output=True)
    if ended.returncode:
        last_words = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise TallycamError(f"It failed: {last_words}" if ended.returncode > 0 else "It was ended, perhaps for memory.")
    answer, peak_mb = pickle.loads(ended.stdout)
    if isinstance(answer, str):
        raise TallycamError(answer)
    for measurement in answer:
        measurement.peak_mb = peak_mb and peak_mb - len(order) / 1e6  # The sample is no part of the method.
    return list(answer)


def _peak_mb() -> float | None:
    if sys.platform == "linux":  # Its `ru_maxrss` would start at the parent's.
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return None


def _run_job() -> None:
    # As the command line does, to start sooner.
    gc.set_threshold(50_000)
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # Whatever a library prints must stay out of the answer.
        job, arguments, options = pickle.load(sys.stdin.buffer)
        try:
            answer = job(*arguments, **options)
        except TallycamError as error:
            answer = error.message
        pickle.dump((answer, _peak_mb()), answers)
    gc.freeze()


if __name__ == "__main__":
    _run_job()
