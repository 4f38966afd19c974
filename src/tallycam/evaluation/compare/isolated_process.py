"""Measuring in a subprocess, so that the peak memory is one method's, and running out of memory stops no other."""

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
    """The arguments go through a pipe, so face crops are never written to disk."""
    request = pickle.dumps((job, arguments, options), pickle.HIGHEST_PROTOCOL)
    process = subprocess.run([sys.executable, "-P", "-m", __name__], input=request, capture_output=True)
    if process.returncode:
        last_error_line = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise TallycamError(
            f"It failed: {last_error_line}" if process.returncode > 0 else "It was killed, perhaps for lack of memory."
        )
    result, peak_mb = pickle.loads(process.stdout)
    if isinstance(result, str):
        raise TallycamError(result)
    for measurement in result:
        measurement.peak_mb = peak_mb and peak_mb - len(request) / 1e6  # The sample does not count.
    return list(result)


def _peak_mb() -> float | None:
    if sys.platform == "linux":  # There, `ru_maxrss` would start at the parent's peak.
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return None


def _run_job() -> None:
    # Fewer garbage collections make the imports faster.
    gc.set_threshold(50_000)
    with os.fdopen(os.dup(1), "wb") as result_pipe:
        os.dup2(2, 1)  # What a library prints must stay out of the result.
        job, arguments, options = pickle.load(sys.stdin.buffer)
        try:
            result = job(*arguments, **options)
        except TallycamError as error:
            result = error.message
        pickle.dump((result, _peak_mb()), result_pipe)
    gc.freeze()


if __name__ == "__main__":
    _run_job()
