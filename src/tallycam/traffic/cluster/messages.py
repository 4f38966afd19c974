"""What passes between a count, its driver and the workers."""

from dataclasses import dataclass


@dataclass
class PackedJob:
    """A pickled job. The driver never unpickles it, and so needs none of the libraries that tracking does."""

    packed: bytes
    name: str
    first: int  # the number of the first segment that is still wanted
    failures: int = 0  # since one last arrived


@dataclass(frozen=True)
class ClusterRequest:
    cluster: str
    code_hash: str
    jobs: list[PackedJob]
    files: set[str]  # all that workers may read from the driver's machine


class NeedsFilesError(Exception):
    """A worker lacks the video or a model, and nothing serves them yet."""
