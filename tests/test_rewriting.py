"""However a scene is saved, it gives the same mask, or an error whose advice gives that mask."""

import os

import numpy as np
import pytest
from rasters import read, write
from rewriting import FOUR, rewritten

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError

ROUNDS = int(os.environ.get("CLOUDMASK_FUZZ", 60))


def check_rewrites(values, folder, seeds):
    hole = np.add(*np.indices(values.shape[1:])) < min(values.shape[1:]) // 2
    plain = write(folder / "plain.tif", np.where(hole, 0, values), FOUR)
    expected, stopped = read(jobs.predict(plain, folder / "m.tif", offset=0).output), 0
    for seed in seeds:
        scene, stated, done = rewritten(
            folder / str(seed), values, hole, np.random.default_rng(seed)
        )
        try:
            result = jobs.predict(scene, folder / "m.tif")
        except CloudmaskError as error:
            if "--offset" not in str(error) and "--scale" not in str(error):
                pytest.fail(f"{done}: {error}")
            result, stopped = jobs.predict(scene, folder / "m.tif", **stated), stopped + 1
        found = read(result.output)
        assert np.array_equal(found == 0, hole), done
        assert np.mean(found == expected) > 0.999, done
    return stopped / len(seeds)


def test_a_simulated_scene(simulated, tmp_path):
    assert check_rewrites(simulated[0][:4], tmp_path, range(ROUNDS)) < 0.5


def test_real_scenes(data, tmp_path):
    chips = sorted((data / "labelled/drivendata").iterdir())
    for number, chip in enumerate(chips):
        values = np.maximum([read(chip / f"{band}.tif")[:256, :256] for band in FOUR], 2)
        seeds = range(1000 + number, 1000 + ROUNDS, len(chips))
        check_rewrites(values.astype("u2"), tmp_path / chip.name, seeds)
