import numpy as np
import pytest
import xgboost

from cloudmask_core.training import sampling
from cloudmask_core.training.boosting import from_booster


@pytest.mark.parametrize("classes", [2, 6])
@pytest.mark.parametrize(("depth", "bins"), [(1, 16), (6, 128), (6, 1024), (10, 128)])
def test_scores_are_those_of_xgboost_with_missing_values(classes, depth, bins):
    rng = np.random.default_rng(depth)
    samples = rng.normal(size=(9001, 5)).astype(np.float32).round(3)
    labels = (np.sin(3 * samples[:, 0]) + samples[:, 1] * samples[:, 2] + 9) * 2 // 1 % classes
    samples[rng.random(samples.shape) < 0.1] = np.nan
    settings = {"objective": "binary:logistic", "base_score": 0.5}
    if classes > 2:
        settings = {"objective": "multi:softprob", "num_class": classes, "base_score": 0.0}
    settings |= {"max_depth": depth, "max_bin": bins, "nthread": 1}
    booster = xgboost.train(settings, xgboost.DMatrix(samples[:5000], labels[:5000]), 25)
    samples[-2], samples[-1] = 1e30, -1e30
    expected = booster.inplace_predict(samples, predict_type="margin").T
    scores = from_booster(booster, classes).scores(samples.T)
    np.testing.assert_allclose(
        scores[1] - scores[0] if classes == 2 else scores, expected, atol=2e-4
    )


def test_the_budget_is_shared_over_classes_and_then_over_scenes():
    counts = np.array([[10_000, 50, 9000], [10_000, 0, 100]])
    assert sampling.quotas(counts, 2050).tolist() == [[500, 50, 900], [500, 0, 100]]


def test_weights_give_each_class_and_scene_the_same_voice():
    labels, scenes = (
        np.repeat([0, 0, 1], [3000, 1000, 600]),
        np.repeat([0, 1, 0], [3000, 1000, 600]),
    )
    totals = np.bincount(2 * labels + scenes, sampling.balanced_weights(labels, scenes))
    assert totals == pytest.approx([0.5, 0.5, 1])


def test_a_group_is_never_split_over_folds():
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 11, 500)
    folds = sampling.assign_folds(groups, rng.integers(0, 3, 500), 3, rng)
    assert set(folds) == {0, 1, 2}
    assert all(len(set(folds[groups == group])) == 1 for group in range(11))


def test_the_spread_between_scenes_is_that_of_a_classs_means():
    scenes, labels = np.repeat([0, 0, 1, 1], 50), np.tile(np.repeat([0, 1], 50), 2)
    planes = np.column_stack([scenes * (2 + 6 * labels), labels, np.full(200, np.nan)])
    assert sampling.spread_between_scenes(planes, labels, scenes).tolist() == [2, 0, 0]
    assert not sampling.spread_between_scenes(planes, labels, 0 * scenes).any()
