import os
import subprocess
import sys

import numpy as np
import pytest

from tallycam.errors import FileError, TallycamError
from tallycam.nets import layers
from tallycam.nets.assets import ModelFile
from tallycam.nets.runtime import CompiledNet, ops, read_graph

PICTURES = np.random.default_rng(0).integers(0, 255, (9, 4, 4, 3), np.uint8)
MATRIX = np.random.default_rng(1).uniform(0.5, 1, (2, 48)).astype(np.float32)
builds = []


def toy(path):
    builds.append(path)
    source = layers.image_input(layers.DYNAMIC, 4, 4)
    output = layers.dense(ops.reshape(source, [0, -1], True), np.load(path), np.zeros(2))
    return layers.add_preprocessing(layers.make_graph([output], source), "rgb")


@pytest.fixture
def weights(tmp_path, monkeypatch):
    builds.clear()
    monkeypatch.setenv("TALLYCAM_CACHE", str(tmp_path / "cache"))
    np.save(tmp_path / "toy.npy", MATRIX)
    return ModelFile.from_path(tmp_path / "toy.npy")


def is_right(weights, matrix=MATRIX, batch=1):
    expected = PICTURES[..., ::-1].transpose(0, 3, 1, 2).reshape(9, -1) @ matrix.T
    return np.allclose(
        CompiledNet(toy, weights, device="cpu", throughput=True).infer_many(PICTURES, batch), expected, rtol=0.01
    )


@pytest.mark.parametrize("batch", [1, 4])
def test_results_come_in_order(weights, batch):
    assert is_right(weights, batch=batch)
    assert CompiledNet(toy, weights, device="CPU").infer_many([]).shape == (0, 2)


def test_a_model_is_compiled_once_until_its_weights_change(weights):
    assert is_right(weights) and is_right(weights) and len(builds) == 1
    np.save(weights.path, 2 * MATRIX)
    assert is_right(ModelFile.from_path(weights.path), 2 * MATRIX)


@pytest.mark.parametrize(
    "damage",
    [lambda blob: b"", lambda blob: blob[:-100], lambda blob: blob[:200] + bytes(100) + blob[300:]],
    ids=["empty", "cut short", "overwritten"],
)
def test_a_damaged_cache_is_made_again(weights, tmp_path, damage):
    assert is_right(weights)
    (cached,) = (tmp_path / "cache/compiled").iterdir()
    cached.write_bytes(damage(cached.read_bytes()))
    assert is_right(weights) and is_right(weights) and len(builds) == 2


def test_a_cache_that_cannot_be_written_costs_only_time(weights, tmp_path):
    (tmp_path / "cache").touch()
    assert is_right(weights)


def test_a_wrong_device_is_told_which_there_are(weights):
    with pytest.raises(TallycamError, match=r"cannot run on the device TPU\. This machine has: CPU"):
        CompiledNet(toy, weights, device="tpu")


def test_a_file_that_is_no_model_is_named(tmp_path):
    (tmp_path / "net.onnx").write_text("<html>Not found</html>")
    with pytest.raises(FileError, match=r"net\.onnx: is not a model"):
        read_graph(tmp_path / "net.onnx")


def test_telemetry_is_off_before_openvino_is_imported():
    script = """
import os, sys

class Watch:
    def find_spec(self, name, *_):
        if name.startswith("openvino"):
            print(os.environ.get("OPENVINO_TELEMETRY_OPTOUT"), flush=True)
            os._exit(0)

sys.meta_path.insert(0, Watch())
import tallycam.faces.methods
"""
    environment = os.environ | {"OPENVINO_TELEMETRY_OPTOUT": "0"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "1\n"
