"""What the bundled maskers are given, and how their scores become a mask."""

import logging

import numpy as np
import pytest
import xarray
from rasters import SIX_BANDS, about, at, read, write, write_safe
from scipy import special
from seasons import ground

from cloudmask_core import jobs, mask_array, mask_xarray
from cloudmask_core.engine import sources
from cloudmask_core.io.taps import smooth_taps
from cloudmask_core.masks import decision
from cloudmask_core.models.logits import Logits

FOUR = SIX_BANDS[:4]


@pytest.fixture
def cloud_probability(tmp_path):
    def run(scene, **options):
        jobs.predict(scene, tmp_path / "m.tif", probabilities=tmp_path / "p.tif", **options)
        return read(tmp_path / "p.tif")[:2].sum(axis=0)

    return run


@pytest.fixture(scope="module")
def hazy(simulated):
    """Four bands under a faint veil, and an SCL that calls the western half cirrus."""
    image = (simulated[0][:4] * 0.95 + 180).astype(np.uint16)
    scl = np.full((1, 256, 256), 4, np.uint16)
    scl[..., :128] = 10
    return np.concatenate([image, scl])


def test_each_logit_is_asked_only_of_what_the_earlier_ones_leave():
    logits = np.random.default_rng(0).normal(0, 4, (5, 10_000)).astype(np.float32)
    logits[:, 0] = np.nan
    c, s, h, w, n = special.expit(logits[::-1] + np.arange(5)[:, None])[:, 1:]
    clear = (1 - c) * (1 - s)
    land = clear * (1 - n)
    expected = [c * (1 - h), c * h, (1 - c) * s, land * (1 - w), land * w, clear * n]
    found = Logits(np.arange(5)[::-1], np.arange(5.0)).scores(logits)
    np.testing.assert_allclose(found[:, 1:], expected, atol=1e-6)
    assert np.isfinite(found).all()


def test_an_edge_lies_where_the_scores_cross_and_not_on_the_coarse_grid():
    def beyond_a_line(size, count):
        y, x = (np.indices((count, count)) + 0.5) * size
        return (x + 0.13 * y - 700) / 5

    cloud = special.expit(beyond_a_line(30, 48)).astype(np.float32)
    coarse = decision.quantise(np.stack([cloud, 1 - cloud]), np.ones(cloud.shape, bool))
    taps = smooth_taps(0, 144, 1 / 3, 0, 48).counted_from(0)
    given = coarse, decision.decide(coarse, [2, 5], 50), taps, taps, [2, 5], 50
    truth = beyond_a_line(10, 144) > 0
    errors = [
        np.sum((decision.decide_on_grid(*given, logs) == 2) != truth) for logs in (True, False)
    ]
    assert errors[0] <= 2
    assert errors[1] > 20
    smooth = decision.regrid_probabilities(coarse, taps, taps, [2, 5], True)
    assert np.sum((smooth[0] > 0.5) != truth) <= 2


def test_green_red_and_near_infrared_are_enough(simulated, tmp_path, caplog):
    scene = write(tmp_path / "s.tif", simulated[0][1:4], FOUR[1:])
    with caplog.at_level(logging.WARNING):
        codes = read(jobs.predict(scene, tmp_path / "m.tif").output)
    assert "no blue band" in caplog.text
    assert (codes[simulated[1] == 2] <= 3).mean() > 0.9
    assert (codes[simulated[1] == 5] == 5).mean() > 0.7
    same = mask_array(simulated[0][1:4], bands="green,red,nir", pixel_size=30)
    assert np.array_equal(same, codes)


def test_what_is_clear_air_at_the_top_is_a_veil_at_the_surface(tmp_path, cloud_probability):
    air = np.reshape([650, 450, 300, 150], (4, 1, 1))
    scene = write(tmp_path / "s.tif", (ground()[:4] + air).astype("u2"), FOUR)
    top, surface = (cloud_probability(scene, level=n, offset=0).mean() for n in ("l1c", "l2a"))
    assert top < 0.5 < surface
    assert surface > top + 0.2


def test_over_dark_ground_neither_the_level_nor_a_plain_scl_changes_the_mask(simulated):
    values, known = simulated[0][:4], {"pixel_size": 30, "offset": 0}
    plain = mask_array(values, bands=FOUR, **known)
    with_scl = np.concatenate([values, 0 * values[:1] + 4])
    assert np.array_equal(mask_array(values, bands=FOUR, level="l1c", **known), plain)
    assert np.mean(mask_array(values, bands=FOUR, level="l2a", **known) == plain) > 0.99
    assert np.mean(mask_array(with_scl, bands=(*FOUR, "SCL"), **known) == plain) > 0.99


def test_the_cirrus_of_scl_makes_a_faint_veil_likelier(
    hazy, simulated, tmp_path, cloud_probability
):
    told = cloud_probability(write(tmp_path / "a.tif", hazy, (*FOUR, "SCL")), offset=0)
    assert about(tmp_path / "m.tif")["CLOUDMASK_CIRRUS"] == "SCL"
    plain = cloud_probability(write(tmp_path / "b.tif", hazy[:4], FOUR), offset=0)
    gain = np.where(simulated[1] == 5, told - plain, np.nan)
    assert np.nanmean(gain[:, :120]) > max(np.nanmean(gain[:, 136:]), 0) + 0.05


def test_scl_gives_the_same_mask_in_every_form(hazy, tmp_path, monkeypatch):
    def mask(scene, **options):
        return read(
            jobs.predict(scene, tmp_path / "m.tif", offset=0, level="l2a", **options).output
        )

    names = (*FOUR, "SCL")
    expected = mask(write(tmp_path / "stack.tif", hazy, names))
    assert not np.array_equal(mask(write(tmp_path / "without.tif", hazy[:4], FOUR)), expected)
    files = [write(tmp_path / f"bands/{n}.tif", p) for n, p in zip(names, hazy, strict=True)]
    bands = {name: (30, plane) for name, plane in zip(FOUR, hazy, strict=False)}
    safe = write_safe(tmp_path, bands | {"SCL": (60, hazy[4, ::2, ::2].astype("u1"))}, offset=0)
    known = {"pixel_size": 30, "offset": 0, "level": "l2a"}
    cube = xarray.Dataset({n.lower(): (("y", "x"), p) for n, p in zip(names, hazy, strict=True)})
    monkeypatch.setattr(sources, "BLOCKS", {0: (64, 96)})
    for codes in (
        *map(mask, (files, tmp_path / "bands", safe)),
        mask(write(tmp_path / "unnamed.tif", hazy), bands=names),
        mask_array(hazy, bands=names, **known),
        mask_xarray(cube, **known),
    ):
        assert np.array_equal(codes, expected)


@pytest.mark.parametrize("fault", ["elsewhere", "damaged", "rescaled"])
def test_an_scl_that_is_of_no_use_is_never_needed(hazy, tmp_path, fault):
    for name, plane in zip(FOUR, hazy, strict=False):
        write(tmp_path / f"s/{name}.tif", plane)
    expected = read(jobs.predict(tmp_path / "s", tmp_path / "m.tif", offset=0).output)
    codes = hazy[4] / np.float32(10_000) if fault == "rescaled" else hazy[4]
    scl = write(tmp_path / "s/SCL.tif", codes, transform=at(30, 50_000 * (fault == "elsewhere")))
    if fault == "damaged":
        scl.write_bytes(b"no raster")
    found = read(jobs.predict(tmp_path / "s", tmp_path / "m.tif", offset=0).output)
    assert np.mean(found == expected) > 0.9999


def test_the_exported_graph_computes_what_was_trained():
    import torch

    from scripts.starter.export import INPUTS, export
    from scripts.starter.network import UNet

    torch.manual_seed(0)
    unet, image = UNet(), np.full((1, 8, 96, 112), np.nan, np.float32)
    image[0, [0, 1, 2, 3, 7], 17:70, 20:91] = np.random.default_rng(0).random((5, 53, 71))
    image[0, 0] = image[0, 0] / 50 + np.linspace(0, 0.08, 112)
    channels = unet.encode(torch.from_numpy(image), torch.tensor([[True]]))
    for _ in range(20):  # which gives the batch norm statistics of its own
        unet(channels)
    network, expected = export(unet.eval()), unet(channels)[0].detach().numpy()
    padded = np.pad(image[0], [(0, 0)] + [(network.halo,) * 2] * 2, constant_values=np.nan)
    found = network({INPUTS[n]: padded[n] for n in (0, 1, 2, 3, 7)}, "l2a")
    np.testing.assert_allclose(found[:, 17:70, 20:91], expected[:, 17:70, 20:91], atol=1e-4)


def test_no_shadow_appears_between_water_and_ground():
    codes = [2, 3, 4, 5, 6, 7]
    shore = np.zeros((6, 2, 2), np.uint16)
    shore[2], shore[3, :, 0], shore[4, :, 1] = 15_000, 50_535, 50_535
    taps = smooth_taps(0, 6, 1 / 3, 0, 2).counted_from(0)
    fine = decision.decide_on_grid(
        shore, decision.decide(shore, codes, 50), taps, taps, codes, 50, True
    )
    assert fine[0].tolist() == [5, 5, 5, 6, 6, 6]
    shadow = decision.regrid_probabilities(shore, taps, taps, codes, True)[2]
    np.testing.assert_allclose(shadow, 15_000 / 65_535, atol=1e-3)
