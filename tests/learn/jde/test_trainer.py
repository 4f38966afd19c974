import numpy as np
import pytest

from tests.support.training_examples import scattered

pytestmark = pytest.mark.slow


def test_a_checkpoint_restores_the_network_and_a_damaged_one_is_passed_over(tmp_path):
    import torch

    from tallycam.learn.jde.trainer import JdeTrainer

    examples, path = [scattered(seed) for seed in range(3)], tmp_path / "training.pt"
    first, second = (JdeTrainer(examples, 2, cores=2, seed=seed) for seed in (0, 1))
    first.step(0)
    first.save(path)
    assert second.resume(path) and second.steps == 1
    assert all(map(torch.equal, first.network.state_dict().values(), second.network.state_dict().values()))
    second.step(0.5)
    assert all(np.isfinite(weights.detach().cpu().numpy()).all() for weights in second.network.parameters())
    path.write_bytes(path.read_bytes()[:1000])
    assert not second.resume(path) and not second.resume(tmp_path / "missing.pt")
