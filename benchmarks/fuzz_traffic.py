"""Fuzzing the readers of scenes and checkpoints, which may end only in a result or a `FileError`.

python -m benchmarks.fuzz_traffic scene|scene-text|checkpoint [-max_total_time=120 ...]

It needs atheris. `scene` makes valid TOML with wrong values, which changing bytes seldom does.
"""

import io
import pickle
import sys
import tempfile
import warnings
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import atheris
import numpy as np
import tomli_w

with atheris.instrument_imports(include=["tallycam", "tomllib", "pickletools"]):
    import tomllib

    from tallycam.boxes import Region
    from tallycam.errors import FileError
    from tallycam.nets.checkpoint import read_checkpoint
    from tallycam.tracking.track import Track
    from tallycam.traffic.events.extract import extract_events
    from tallycam.traffic.scene.file import parse_scene

from tests.support import crossroads

SCENE = f"""zone = "UTC"\nreference = "a.png"\nintersection = 2\n{crossroads.scene_text()}
[[zones]]\nname = "z"\npoints = [[0, 0], [90, 0], [90, 90]]\nclasses = ["car"]\n[classes]\nlight = ["car", "van"]\n"""
VALUES = tomllib.loads(SCENE)
ODD = (0, -1, 1e-300, 9e8, -9e8, 1e300, 10**30, float("nan"), True, "", "\0", "a" * 5000, [], {}, [[]], [[0, 0]] * 4)
BOXES = np.linspace((0, 0, 40, 30), (600, 330, 640, 360), 40)
TRACK = Track(1, "car", np.arange(40) / 10, BOXES, np.ones(40), np.zeros(40, bool))


def use_scene(text: str) -> None:
    with suppress(FileError):
        scene = parse_scene(text, Path("scene.toml"))
        scene.tracking_region(Region(0, 0, 640, 360))
        extract_events([TRACK], scene, lambda *_: None)


def scene(data: bytes) -> None:
    provider, values = atheris.FuzzedDataProvider(data), deepcopy(VALUES)
    while provider.remaining_bytes() > 3:
        holder = values
        while holder:
            key = provider.PickValueInList(list(holder) if isinstance(holder, dict) else list(range(len(holder))))
            if isinstance(holder[key], list | dict) and provider.ConsumeIntInRange(0, 5):
                holder = holder[key]
                continue
            choices = [*ODD, provider.ConsumeRegularFloat(), provider.ConsumeIntInRange(0, 640)]
            holder[key] = deepcopy(provider.PickValueInList(choices))
            break
        else:
            break
    use_scene(tomli_w.dumps(values))


def checkpoint_seed() -> bytes:
    """One tensor of 2 x 3 values, as PyTorch's older format has it."""
    storage = b"(U\x07storagectorch\nFloatStorage\nU\x010U\x03cpuK\x06NtQ"
    tensor = b"ctorch._utils\n_rebuild_tensor_v2\nq\x01(" + storage + b"K\x00K\x02K\x03\x86K\x03K\x01\x86\x89tR"
    state = b"\x80\x02ccollections\nOrderedDict\nq\x00)RU\x01a" + tensor + b"s}b."
    file = io.BytesIO()
    for part in (0x1950A86A20F9469CFC6C, 1001, {}):
        pickle.dump(part, file, 2)
    return file.getvalue() + state + pickle.dumps(["0"], 2) + (6).to_bytes(8, "little") + bytes(24)


def main() -> None:
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as scratch:
        path, corpus = Path(scratch, "net.pth"), Path(scratch, "corpus")

        def checkpoint(data: bytes) -> None:
            path.write_bytes(data)
            with suppress(FileError):
                read_checkpoint(path)

        target, seed = {
            "scene": (scene, bytes(range(40))),
            "scene-text": (lambda data: use_scene(data.decode(errors="replace")), SCENE.encode()),
            "checkpoint": (checkpoint, checkpoint_seed()),
        }[sys.argv[1]]
        corpus.mkdir()
        (corpus / "seed").write_bytes(seed)
        atheris.Setup(
            [sys.argv[0], str(corpus), "-timeout=5", "-len_control=0", "-rss_limit_mb=1000", *sys.argv[2:]], target
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
