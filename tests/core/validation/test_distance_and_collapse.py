import numpy as np
import pytest
from sklearn.datasets import load_digits

from core.errors import Collapsed
from core.monitor import Monitor
from core.transfer import check_classes, check_source, learnt_shares
from core.validation.distance import proxy_a_distance

DIGITS = load_digits().data.astype(np.float32)


@pytest.mark.parametrize("share", [0.5, 0.1])
@pytest.mark.parametrize("seed", range(3))
def test_two_random_parts_of_one_dataset_are_close_whatever_their_sizes(share, seed):
    parts = np.split(np.random.default_rng(seed).permutation(DIGITS), [round(share * len(DIGITS))])
    assert 0 <= proxy_a_distance(*parts) < 0.2


def test_the_distance_follows_the_error_of_the_best_linear_classifier():
    first, second = np.random.default_rng(0).normal(size=(2, 2000, 3)).astype(np.float32)
    # Two unit normals 2 apart are confused 15.9% of the time.
    assert proxy_a_distance(first, second + np.float32([2, 0, 0])) == pytest.approx(2 * (1 - 2 * 0.159), abs=0.06)
    assert proxy_a_distance(first, second[:200] + 20) == 2


def test_a_handful_of_rows_gives_no_distance():
    assert proxy_a_distance(DIGITS, DIGITS[:9]) is None


def notes(source, before, after):
    monitor = Monitor()
    y, before, after = (np.repeat(range(3), counts) for counts in (source, before, after))
    check_classes("abc", learnt_shares(y, y, 3), before, after, monitor)
    return monitor.notes


def test_losing_a_class_is_a_collapse():
    with pytest.raises(Collapsed, match=r"'c' for 20\.0% .* 0\.5%"):
        notes((300, 300, 300), (400, 400, 200), (500, 495, 5))


@pytest.mark.parametrize(
    "counts",
    [
        pytest.param([(495, 495, 10)] * 3, id="rare everywhere"),
        pytest.param([(495, 495, 10), (300, 300, 400), (495, 495, 10)], id="rare, and overused by the baseline"),
        pytest.param([(300, 300, 300), (499, 499, 2), (500, 500, 0)], id="absent from the target"),
        pytest.param([(300, 300, 300), (4, 4, 2), (5, 5, 0)], id="too few rows to tell"),
    ],
)
def test_a_rare_class_alone_is_no_collapse(counts):
    assert notes(*counts) == []


def test_losing_only_a_rare_class_gets_a_note():
    assert "rare class" in notes((490, 490, 20), (490, 490, 20), (500, 500, 0))[0]


def test_a_class_that_the_baseline_never_learnt_cannot_be_lost():
    assert learnt_shares(np.array([0, 0, 1, 1, 2]), np.array([0, 0, 2, 2, 0]), 3).tolist() == [0.4, 0, 0]


def test_a_model_with_one_answer_never_passes_in_silence():
    assert "only 'a'" in notes((300, 300, 300), (100, 0, 0), (100, 0, 0))[0]


def test_only_a_large_and_certain_fall_on_the_source_is_a_collapse():
    for rows, before, after in [(0, 0, 0), (5, 4, 3), (1000, 990, 900)]:
        check_source(np.arange(rows) < before, np.arange(rows) < after)
    with pytest.raises(Collapsed, match=r"from 99\.0% to 70\.0%"):
        check_source(np.arange(100) < 99, np.arange(100) < 70)
