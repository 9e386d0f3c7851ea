import numpy as np
import pytest
from skimage.feature import graycomatrix, graycoprops

from cloudmask_core.features import glcm


def textbook(p):
    """Haralick's definitions, term by term, on a normalised symmetric matrix."""
    i, j = np.indices(p.shape)
    m, mean = p.sum(axis=0), (i * p).sum()
    variance = ((i - mean) ** 2 * p).sum()
    sums, differences = (np.bincount(k.ravel(), p.ravel()) for k in (i + j, abs(i - j)))

    def entropy(q, of=None):
        return -(q[q > 0] * np.log2((q if of is None else of)[q > 0])).sum()

    def spread(q):
        return np.arange(len(q)) ** 2 @ q - (np.arange(len(q)) @ q) ** 2

    flat, product = variance < 1e-12, np.outer(m, m)
    information = max(entropy(product) - entropy(p), 0)
    return {
        "energy": (p**2).sum(),
        "entropy": entropy(p),
        "correlation": 1 if flat else ((i - mean) * (j - mean) * p).sum() / variance,
        "inverse_difference_moment": (p / (1 + (i - j) ** 2)).sum(),
        "inertia": ((i - j) ** 2 * p).sum(),
        "cluster_shade": ((i + j - 2 * mean) ** 3 * p).sum(),
        "cluster_prominence": ((i + j - 2 * mean) ** 4 * p).sum(),
        "haralick_correlation": 1 if flat else ((i * j * p).sum() - mean**2) / variance,
        "mean": mean,
        "variance": variance,
        "dissimilarity": (abs(i - j) * p).sum(),
        "sum_average": np.arange(len(sums)) @ sums,
        "sum_variance": spread(sums),
        "sum_entropy": entropy(sums),
        "difference_entropy": entropy(differences),
        "difference_variance": spread(differences),
        "ic1": 0 if flat else (entropy(p) - entropy(p, product)) / entropy(m),
        "ic2": np.sqrt(1 - np.exp(-2 * information * np.log(2))),
    }


def test_the_worked_example_gives_the_published_figures():
    levels = np.full((7, 7), glcm.LEVELS, np.uint8)
    levels[1:5, 1:5] = [[0, 0, 1, 1], [0, 0, 1, 1], [0, 2, 2, 2], [2, 2, 3, 3]]
    expected = [0.145833, 3.022055, 0.719533, 0.808333, 0.583333, 1.626157, 23.704716, 0.719533]
    expected += [1.291667, 1.039931, 0.416667, 2.583333, 3.576389, 2.459148, 1.188722, 0.409722]
    expected += [-0.427479, 0.824512]
    assert glcm.haralick(levels, [(0, 1)])[:, 0, 0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_a_window_agrees_with_scikit_image_in_every_direction(seed):
    window = np.random.default_rng(seed).integers(0, 8, (5, 5), np.uint8)
    planes = glcm.haralick(np.pad(window, 1, constant_values=glcm.LEVELS))[:, 0, 0]
    ours = dict(zip(glcm.NAMES, planes, strict=True))
    ours["entropy"] *= np.log(2)
    matrices = graycomatrix(window, [1], np.arange(4) * np.pi / 4, 8, symmetric=True, normed=True)
    renamed = {"ASM": "energy", "homogeneity": "inverse_difference_moment", "contrast": "inertia"}
    for name in (*renamed, "entropy", "correlation", "mean", "variance", "dissimilarity"):
        assert ours[renamed.get(name, name)] == pytest.approx(
            graycoprops(matrices, name).mean(), abs=1e-5
        )


def test_all_eighteen_follow_the_definitions_across_flat_areas_and_nodata():
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 8, (18, 75), np.uint8)
    levels[:, :20], levels[:, 20:40] = 5, levels[:, 20:40] // 4
    levels[rng.random(levels.shape) < 0.08] = glcm.LEVELS
    planes = glcm.haralick(levels)
    for y, x in rng.integers(0, planes.shape[1:], (80, 2)):
        each = []
        for dy, dx in glcm.DIRECTIONS:
            first = levels[y + 1 : y + 6, x + 1 : x + 6]
            second = levels[y + 1 + dy : y + 6 + dy, x + 1 + dx : x + 6 + dx]
            counts = np.zeros((9, 9))
            np.add.at(counts, (first, second), 1)
            counts = (counts + counts.T)[:8, :8]
            each.append([textbook(counts / counts.sum())[name] for name in glcm.NAMES])
        assert planes[:, y, x] == pytest.approx(np.mean(each, axis=0), rel=1e-4, abs=1e-4)


def test_grey_levels_have_a_fixed_range_and_clamp_to_it():
    band = np.array([[-0.1, 0.079, 0.081, 0.63, 5, np.nan]], np.float32)
    assert glcm.grey_levels(band, 0, 0.64).tolist() == [[0, 0, 1, 7, 7, glcm.LEVELS]]
