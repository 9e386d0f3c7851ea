"""Each classifier's stored form, beside its library's own object."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from rasters import SIX_BANDS
from sklearn.ensemble import RandomForestClassifier

from cloudmask_core.features.windows import trim
from cloudmask_core.models import resnet
from cloudmask_core.training import forest, svm
from cloudmask_core.training.task import Task


def task_of(present):
    rng = np.random.default_rng(0)
    samples = (rng.normal(size=(3000, 6)) * [1, 1, 1, 1000, 0.001, 0]).astype(np.float32)
    labels = np.array(present)[(samples[:, :3].sum(axis=1) + 9).astype(int) % len(present)]
    samples[rng.random(samples.shape) < 0.05] = np.nan
    return Task(samples, labels, rng.random(3000) + 0.5, 5, 12, 0, 2, lambda _: None)


@pytest.mark.parametrize("present", [[0, 1, 2, 3, 4], [1, 3], [0, 2, 4], [2]])
def test_a_forest_learns_as_well_as_scikit_learns(present):
    task = task_of(present)
    half = {name: getattr(task, name)[:2000] for name in ("samples", "labels", "weights")}
    shares = forest.fit(replace(task, **half, rounds=40)).scores(task.samples[2000:].T)
    theirs = RandomForestClassifier(40, max_depth=12, random_state=0).fit(*half.values())
    right = theirs.score(task.samples[2000:], task.labels[2000:])
    assert np.mean(shares.argmax(axis=0) == task.labels[2000:]) > right - 0.04
    np.testing.assert_allclose(shares[present].sum(axis=0), 1, atol=1e-5)


def test_a_forest_splits_where_the_classes_part_and_weighs_its_samples():
    values = np.tile(np.array([0, 1, 2, np.nan], np.float32), 500)[:, None]
    labels = np.tile([0, 1, 2, 3], 500)
    labels[2:1000:4] = 4
    task = replace(task_of([0]), samples=values, labels=labels, weights=1.0 + 2 * (labels == 4))
    expected = np.eye(5)[:4]
    expected[2] = 0, 0, 0.25, 0, 0.75
    np.testing.assert_allclose(forest.fit(task).scores(values[:4].T).T, expected, atol=0.03)


def test_the_default_forest_is_bounded_even_on_noise():
    rng = np.random.default_rng(0)
    noise = {"samples": rng.random((60_000, 2), np.float32), "labels": rng.integers(0, 5, 60_000)}
    trees = forest.fit(replace(task_of([0]), **noise, weights=np.ones(60_000), rounds=4))
    stored = [array for array in vars(trees).values() if isinstance(array, np.ndarray)]
    assert sum(array.nbytes for array in stored) * 100 / 4 < 50e6


@pytest.mark.parametrize("present", [[0, 1, 2, 3, 4], [1, 3], [0, 2, 4]])
def test_an_svm_gives_liblinears_margins_and_classes(present):
    machine = svm.run_svm(task := task_of(present))
    scores = svm.from_pipeline(machine, 5).scores(task.samples.T)
    margins = scores[present[1] if len(present) == 2 else present].T / svm.SHARPNESS
    np.testing.assert_allclose(margins, machine.decision_function(task.samples), atol=1e-5)
    assert np.array_equal(scores.argmax(axis=0), machine.predict(task.samples))


@pytest.fixture(scope="module")
def trunk():
    torch = pytest.importorskip("torch")
    from cloudmask_core.training.resnet_torch import Trunk

    torch.manual_seed(0)
    trunk = Trunk(4).eval().requires_grad_(False)
    for _, norm in trunk.layers.values():
        for values in norm.weight, norm.running_var:
            values.uniform_(0.5, 1.5)
        for values in norm.bias, norm.running_mean:
            values.normal_(0, 0.2)
    return trunk


def by_torch(trunk, images):
    import torch

    inputs, valid = resnet.encode(images), ~np.isnan(images[:, :1])
    return trunk(torch.from_numpy(inputs), torch.from_numpy(valid)).numpy()


def test_the_resnet_has_the_papers_parameters(trunk):
    counts = {name: v.numel() for name, v in trunk.state_dict().items() if "tracked" not in name}
    assert sum(counts.values()) == 152_320
    assert sum(count for name, count in counts.items() if "running" in name) == 1024


@pytest.mark.parametrize("form", ["dense", "patch"])
def test_the_resnets_graph_gives_torchs_features(trunk, form):
    image = np.random.default_rng(0).random((4, 9, 70), np.float32)
    image[:, 4:, 20:23] = np.nan
    padded = np.pad(image, [(0, 0)] + [(resnet.HALO,) * 2] * 2, constant_values=np.nan)
    network = resnet.resnet(trunk.export(), SIX_BANDS[:4], form)
    ours = network(
        {b: trim(p, resnet.HALO - network.halo) for b, p in zip(SIX_BANDS, padded, strict=False)}
    )
    near = padded[:, resnet.HALO - 2 : 2 - resnet.HALO, resnet.HALO - 2 : 2 - resnet.HALO]
    if form == "patch":
        patches = sliding_window_view(near, (5, 5), (1, 2)).transpose(1, 2, 0, 3, 4)
        expected = by_torch(trunk, patches.reshape(-1, 4, 5, 5)).reshape(9, 70, 288)
    else:
        pooled = sliding_window_view(by_torch(trunk, near[None])[0], (3, 3), (1, 2))
        expected = pooled.transpose(1, 2, 0, 3, 4).reshape(9, 70, 288)
    valid = ~np.isnan(image[0])
    np.testing.assert_allclose(ours[:, valid].T, expected[valid], atol=1e-4)
