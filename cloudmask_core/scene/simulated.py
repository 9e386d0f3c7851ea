"""A small simulated scene with its labels, for trying the product without real data."""

from pathlib import Path

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from cloudmask_core.arrays import Array, Plane
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.output import create_raster
from cloudmask_core.masks.codes import LEGEND_TAG, Code
from cloudmask_core.sensors.missions import BLUE, GREEN, NIR, RED, SWIR1, SWIR2

BANDS = (BLUE, GREEN, RED, NIR, SWIR1, SWIR2)
SPECTRA = {
    "crop": (0.03, 0.06, 0.035, 0.36, 0.17, 0.08),
    "soil": (0.08, 0.11, 0.14, 0.24, 0.31, 0.24),
    "water": (0.035, 0.04, 0.02, 0.01, 0.005, 0.004),
    "snow": (0.88, 0.87, 0.85, 0.72, 0.05, 0.04),
    "cloud": (0.66, 0.64, 0.64, 0.69, 0.52, 0.42),
    "sky light": (0.45, 0.36, 0.3, 0.22, 0.16, 0.14),  # what is left of the light in a shadow
}


def fractal(shape: tuple[int, int], rng: np.random.Generator, slope: float, size: float) -> Plane:
    """Return noise of unit spread whose amplitude falls by `slope` below `size` pixels."""
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    spectrum = np.fft.rfft2(rng.normal(size=shape)) / (frequency + 1 / size) ** slope
    field = np.fft.irfft2(spectrum, shape)
    return np.asarray((field - field.mean()) / field.std(), np.float32)


def simulate(size: int = 384, seed: int = 0) -> tuple[Array, Array]:
    """Return digital numbers of `BANDS` at 30 m, with no offset, and their mask codes."""
    rng, shape = np.random.default_rng(seed), (size, size)
    colour = {name: np.array(spectrum)[:, None, None] for name, spectrum in SPECTRA.items()}
    bare = np.kron(rng.random((size // 8 + 1,) * 2) ** 2, np.ones((8, 8)))[:size, :size]
    height, puffs, veil = (fractal(shape, rng, 2.4, scale) for scale in (200, 60, 300))
    labels = np.select([height < -1.2, height > 1.7], [Code.WATER, Code.SNOW], Code.GROUND).astype(
        np.uint8
    )
    image = colour["crop"] * (1 - bare) + colour["soil"] * bare
    image = np.where(
        labels == Code.WATER, colour["water"], np.where(labels == Code.SNOW, colour["snow"], image)
    )
    image *= 1 + 0.06 * fractal(shape, rng, 0.8, 30)

    thick, thin = np.clip((puffs - 0.9) * 1.6, 0, 1), np.clip((veil - 1) * 0.5, 0, 0.3)
    shade = np.roll(np.clip(thick * 3, 0, 1), (-12, -9), (0, 1))
    image *= 1 - shade * (1 - colour["sky light"])
    for opacity in thick, thin:
        image += opacity * (colour["cloud"] * (1 + 0.05 * puffs) - image)
    labels[shade > 0.5], labels[thin > 0.1], labels[thick > 0.12] = (
        Code.SHADOW,
        Code.HIGH_CLOUD,
        Code.LOW_CLOUD,
    )
    return np.maximum(image * 10_000, 1).astype(np.uint16), labels


def write_simulated(folder: Path, size: int = 384, seed: int = 0) -> tuple[Path, Path]:
    """Write the scene and its labels, and return their paths."""
    grid = Grid(CRS.from_epsg(32631), Affine(30, 0, 500_010, 0, -30, 5_000_010), size, size, None)
    tags = {"TIFFTAG_IMAGEDESCRIPTION": "Simulated by Cloudmask; not a real scene"}
    paths = folder / "simulated_scene.tif", folder / "simulated_labels.tif"
    image, labels = simulate(size, seed)
    for path, names, values in zip(paths, (BANDS, ["class"]), (image, labels[None]), strict=True):
        own = tags | ({LEGEND_TAG: "cloudmask"} if values.dtype == np.uint8 else {})
        with create_raster(path, grid, names, values.dtype.name, Code.NODATA, own) as dataset:
            dataset.write(values)
    return paths
