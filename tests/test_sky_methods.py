"""The sky kernels and learners, against libraries and plain formulas."""

from itertools import product

import numpy as np
import pytest
from skimage.feature import local_binary_pattern
from sklearn.metrics.pairwise import additive_chi2_kernel

from cloudmask_core.sky import lbp, metric, softmax
from cloudmask_core.sky.examples import Examples, cross_view
from cloudmask_core.sky.method import SkyMethod
from cloudmask_core.sky.uncertainty import Uncertainty, fit_uncertainty

pytestmark = pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern`")


@pytest.mark.parametrize("shape", [(2, 37, 50), (1, 5, 4), (3, 14, 14)])
def test_codes_and_histograms_are_scikit_images(shape):
    maps = np.random.default_rng(0).random(shape, np.float32)
    theirs = [[local_binary_pattern(m, p, r, "uniform") for m in maps] for p, r in lbp.SCALES]
    assert np.array_equal(lbp.codes(maps), theirs)
    height, width = shape[1:]
    corner = np.array(theirs, int)[:, 0, 2 * height // 3 :, width // 3 : 2 * width // 3]
    counts = [
        np.bincount(c.ravel(), minlength=n) for c, n in zip(corner, (10, 18, 26), strict=True)
    ]
    assert np.array_equal(lbp.histograms(maps)[0, 12], np.concatenate(counts))


def test_a_flat_area_is_an_exact_tie():
    inner = lbp.codes(np.full((1, 20, 20), 0.3))[:, 0, 4:-4, 4:-4]
    assert [np.unique(each).tolist() for each in inner] == [[8], [16], [24]]


def test_tdlbp_takes_the_maximum_of_756_bins_and_dlbp_the_sum():
    counts = lbp.histograms(np.random.default_rng(1).random((8, 30, 30)))
    assert lbp.pooled(counts, True, "counts").tolist() == counts.max(axis=0).ravel().tolist()
    assert lbp.pooled(counts, False, "counts").sum() == 8 * 900 * 3 * 3
    assert lbp.pooled(counts, True, "root").shape == (756,)


def examples(sizes, new, seed, shift=0.0):
    labels = np.repeat(range(len(sizes)), sizes)
    values = np.random.default_rng(seed).normal(size=(len(labels), 6)) * [1, 1, 1, 1, 1, 8]
    values += 5 * np.eye(6)[labels] + shift
    return Examples(values.astype(np.float32), labels, np.full(len(labels), new))


def joined(*parts):
    return Examples(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))


@pytest.mark.parametrize("weighted", [True, False])
def test_the_scatter_matrices_are_those_of_all_pairs(weighted):
    old, new = examples([5, 2, 3, 0], False, 0), examples([1, 4, 0, 2], True, 1, 3)
    similar, others = {0: [], 1: []}, []
    for i, z in product(range(len(old)), range(len(new))):
        s = old.values[i].astype(float) - new.values[z]
        (similar[old.labels[i]] if old.labels[i] == new.labels[z] else others).append(
            np.outer(s, s)
        )
    means = [np.mean(similar[c] if weighted else similar[0] + similar[1], axis=0) for c in (0, 1)]
    within, between, _ = metric.scatter(old, new, weighted)
    assert np.allclose(within, sum(means))
    assert np.allclose(between, np.mean(others, axis=0))


def test_the_printed_form_keeps_the_largest_eigenvalues_and_loses_to_the_corrected():
    old, new = examples([40] * 3, False, 0), examples([12] * 3, True, 1)
    within, between, _ = metric.scatter(old, new, True)
    (kept,) = metric.projections(joined(old, new), True, 1, ["printed"])
    assert kept.T @ (within - between) @ kept == pytest.approx(
        np.linalg.eigvalsh(within - between)[-1]
    )
    head, form = metric.learn(joined(old, new), True, 2, ["corrected", "printed"], False, 0)
    test = examples([30] * 3, True, 2)
    assert form == "corrected"
    assert np.mean(head.classify(test.values)[0] == test.labels) > 0.9


def test_chi_square_neighbours_are_scikit_learns():
    rng = np.random.default_rng(0)
    known, asked = (rng.random((n, 9), np.float32).round(1) for n in (300, 270))
    labels = rng.integers(4, size=300)
    said, confidence = metric.Neighbours.of(Examples(known, labels, labels > 9)).classify(asked)
    assert np.array_equal(said, labels[additive_chi2_kernel(asked, known).argmax(axis=1)])
    assert 0.5 <= confidence.min() <= confidence.max() <= 1


def test_the_linear_head_finds_a_class_that_only_one_camera_had():
    train = joined(examples([60, 60, 60, 0], False, 0), examples([9, 9, 0, 9], True, 1, 0.5))
    test = examples([50] * 4, True, 2, 0.5)
    said = softmax.fit(train, 4).classify(test.values)[0]
    assert min(np.mean(said[test.labels == c] == c) for c in range(4)) > 0.8


def test_the_curve_keeps_its_test_photos_and_never_trains_on_them():
    both = joined(examples([5, 6], False, 0), examples([9, 4], True, 1))
    train, test = cross_view(both.labels, both.new, (0, 1))
    few, same = cross_view(both.labels, both.new, (0, 1), 1)
    assert np.array_equal(train, ~test)
    assert np.array_equal(test, same)
    assert np.bincount(both.labels[test]).tolist() == [5, 2]
    assert (few.sum(), (few & test).sum()) == (11 + 2, 0)


@pytest.mark.parametrize("head", ["linear", "wml", "chi2"])
@pytest.mark.parametrize("old_classes", [range(6), range(1, 3)])
def test_transfer_does_not_lose_where_the_cameras_classes_differ(head, old_classes):
    """The new camera's four classes look like those that follow them in the old one."""
    rng = np.random.default_rng(0)
    centres = rng.normal(8, 0.6, (7, 40))

    def photos(classes, count, new):
        labels = np.repeat(classes, count)
        values = centres[labels + 2 * new] + rng.normal(size=(len(labels), 40))
        return Examples(values.astype(np.float32), labels, np.full(len(labels), new))

    old, new, test = photos(old_classes, 80, False), *(photos(range(4), n, True) for n in (10, 100))
    method = SkyMethod(descriptor="lbp", metric=head)
    both, alone = (
        np.mean(method.fit(train, 6)[0].classify(test.values)[0] == test.labels)
        for train in (joined(old, new), new)
    )
    assert both >= alone - 0.02 > 0.75


def test_confidence_becomes_the_share_of_such_verdicts_that_are_right():
    rng = np.random.default_rng(0)
    claimed = rng.uniform(0.5, 0.999, 3000)
    right = rng.random(3000) < claimed**3
    chance = fit_uncertainty([], Uncertainty.none().skies, claimed, right).probability(claimed)
    for part in chance < 0.4, chance > 0.7:
        assert chance[part].mean() == pytest.approx(right[part].mean(), abs=0.05)
