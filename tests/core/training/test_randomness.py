import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from core.training.augment import Warp
from core.training.noise import Noise, step_keys
from core.training.rows import Batches

CPU = torch.device("cpu")


def test_draws_are_uniform_and_unrelated_across_positions_calls_steps_and_runs():
    first, second = (Noise(keys) for keys in step_keys([0, 1], 2))
    draws = torch.cat([first.uniform(100_000), first.uniform(100_000), second.uniform(100_000)]).numpy()
    assert 0 < draws.min() < draws.max() < 1
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 0.01
    correlations = np.corrcoef(np.vstack([draws, np.roll(draws, 1, axis=1), np.roll(draws, 256, axis=1)]))
    assert np.abs(correlations - np.eye(len(correlations))).max() < 0.015


def test_a_runs_draws_do_not_depend_on_its_pack():
    packed, alone = Noise(step_keys([3, 4], 5)[4]), Noise(step_keys([4], 5)[4])
    assert torch.equal(packed.normal(7, 9)[1], alone.normal(7, 9)[0])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(count=st.integers(1, 700), size=st.integers(1, 64), later=st.integers(0, 2000))
def test_batches_pass_over_each_row_once_and_depend_on_the_step_alone(count, size, later):
    rows = np.arange(count) * 3
    batches, fresh = (Batches([rows], size, [0], "test", CPU) for _ in range(2))
    taken = torch.cat([batches.at(step)[0] for step in range(int(batches.per_epoch))]).tolist()
    assert len(set(taken) & set(rows)) == len(taken) > count - batches.size
    assert batches.at(later).shape == (1, min(size, count))
    assert torch.equal(batches.at(later), fresh.at(later))


@pytest.mark.parametrize("image", [(8, 8, 1), (5, 9, 3), (1, 4, 1)])
def test_a_warp_of_no_strength_changes_nothing(image):
    noise = Noise(step_keys([0, 1], 1)[0])
    x = noise.uniform(4, int(np.prod(image)))
    torch.testing.assert_close(Warp(image, 0, CPU)(x, noise), x)


def test_each_image_gets_its_own_small_warp():
    dot = torch.zeros(28, 28)
    dot[13:15, 13:15] = 1
    warped = Warp((28, 28, 1), 1, CPU)(dot.flatten().expand(1, 50, -1), Noise(step_keys([0], 1)[0]))
    warped = warped.view(50, 28, 28)
    rows = (warped.sum(2) @ torch.arange(28.0)) / warped.sum((1, 2))
    assert rows.std() > 0.5
    assert (rows - 13.5).abs().max() < 6
