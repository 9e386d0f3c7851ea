from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from cloudmask_core.features import context, windows
from cloudmask_core.features.windows import trim
from cloudmask_core.models.model import load_model
from cloudmask_core.models.resnet import layers_of


@pytest.fixture
def band():
    return np.random.default_rng(0).random((48, 80), np.float32) * 0.3


def test_opening_and_closing_agree_with_scipy(band):
    assert np.array_equal(windows.opening(band), trim(ndimage.grey_opening(band, 5), 4))
    assert np.array_equal(windows.closing(band), trim(ndimage.grey_closing(band, 5), 4))


def test_morphology_treats_nodata_as_the_edge_of_the_image(band):
    padded = np.pad(band, 4, constant_values=np.nan)
    assert np.array_equal(windows.opening(padded), ndimage.grey_opening(band, 5, mode="nearest"))
    assert np.array_equal(windows.closing(padded), ndimage.grey_closing(band, 5, mode="nearest"))


def test_the_bilateral_filter_follows_its_formula_and_ignores_nodata(band):
    band[::7, ::5] = np.nan
    around, centre = sliding_window_view(band.astype(float), (5, 5)), trim(band, 2)
    distance = np.hypot(*np.indices((5, 5)) - 2)
    step = around - centre[..., None, None]
    weights = np.exp(-(distance**2) / (2 * 1.5**2) - step**2 / (2 * 0.05**2))
    valid = ~np.isnan(centre)
    expected = np.nansum(weights * around, (2, 3))[valid] / np.nansum(weights, (2, 3))[valid]
    np.testing.assert_allclose(windows.bilateral(band)[valid], expected, atol=1e-5)


@pytest.mark.parametrize("scale", context.SCALES)
@pytest.mark.parametrize(
    ("statistic", "oracle"), [("mean", np.mean), ("min", np.min), ("max", np.max)]
)
def test_wide_context_interpolates_box_statistics(scale, statistic, oracle):
    plane = np.random.default_rng(1).random((32 + 2 * scale.halo,) * 2, np.float32)
    boxes = sliding_window_view(trim(plane, scale.cell), (scale.pixels,) * 2)
    expected = oracle(boxes[:: scale.cell, :: scale.cell], axis=(2, 3))
    if scale.cell > 1:
        expected = ndimage.zoom(expected, scale.cell, order=1, grid_mode=True, mode="nearest")
        expected = trim(expected, scale.cell)
    np.testing.assert_allclose(context.surroundings(plane, statistic, scale), expected, atol=1e-5)


def test_roughness_of_a_ramp_is_its_slope():
    ramp = np.add.outer(np.arange(128) * 0.002, np.arange(128) * 0.001).astype(np.float32)
    for scale in context.SCALES:
        np.testing.assert_allclose(context.surroundings(ramp, "roughness", scale), 0.003, atol=1e-6)


def test_a_migrated_graph_agrees_with_plain_zero_padded_convolutions(simulated):
    weights = load_model(Path(__file__).with_name("models") / "svm.cloudmask").recipe.network
    image = simulated[0][:, :64, :96] / np.float32(10_000)

    def layer(name, x):
        kernel = layers_of(weights)[f"{name}.weight"]
        size = len(kernel)
        x = np.pad(x, [(1, 1), (1, 1), (0, 0)]) if size == 3 else x
        patches = sliding_window_view(x, (size, size), (0, 1))
        patches = patches[::2, ::2] if size == 2 else patches
        out = np.einsum("yxcij,ijco->yxo", patches, kernel) + layers_of(weights)[f"{name}.bias"]
        return out if name == "head" else np.maximum(out, 0)

    values = np.insert(4 * ((1 + image / 0.04) ** 0.25 - 1), 4, 0, axis=0)  # there is no B10
    present = np.broadcast_to(np.array([0, 1, 1])[:, None, None], (3, 64, 96))
    skips = [layer("stem", np.concatenate([values, present]).transpose(1, 2, 0))]
    for level in 1, 2, 3, 4:
        skips.append(layer(f"encode{level}", layer(f"down{level}", skips[-1])))
    x = layer("decode4", skips[4])
    for level in 3, 2, 1, 0:
        x = layer(f"decode{level}", x.repeat(2, 0).repeat(2, 1) + skips[level])
    padded = np.pad(image, [(0, 0)] + [(weights.halo,) * 2] * 2, constant_values=np.nan)
    ours = weights(dict(zip(("B02", "B03", "B04", "B08", "B11", "B12"), padded, strict=True)))
    np.testing.assert_allclose(ours, layer("head", x).transpose(2, 0, 1), atol=2e-3)
