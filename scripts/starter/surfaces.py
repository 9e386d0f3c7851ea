"""Clear ground to put clouds over: real, recoloured, or made up where no sample exists."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from cloudmask_core.arrays import Array, Plane, Planes
from scripts.starter import terrain
from scripts.starter.air import glint, own_glow
from scripts.starter.folds import trains
from scripts.starter.patches import SIDE, Dice, Shelf, blur, shrunk
from scripts.starter.planes import (
    CIRRUS,
    CLOUD,
    GREEN,
    NIR,
    RED,
    SHADOW,
    SNOW,
    SWIR1,
    SWIR2,
    WATER,
    Example,
)
from scripts.starter.terrain import IS_SNOW, IS_WATER, joined, with_relief

TILE = 192
BRINES = ((0.6, 0.55, 0.8, 0.4, 0, 0.1, 0.1), (0.8, 0.85, 0.55, 0.15, 0, 0.05, 0.05))


class Surfaces:
    """Makes patches of clear ground, as corrected reflectance."""

    def __init__(self, examples: Sequence[Example], points: Path) -> None:
        shelves: dict[str, list[tuple[Planes, str, float, float]]] = defaultdict(list)
        for example in examples:
            for piece in _clear_tiles(example):
                water, snow = (piece[IS_WATER:] > 0.5).mean(axis=(1, 2))
                kind = "snow" if snow > 0.1 else "water" if water > 0.9 else "land"
                red, nir = np.median(piece[[RED, NIR]], axis=(1, 2))
                arid = kind == "land" and red > 0.13 and nir < 1.7 * red and water < 0.1
                for factor in (1, 1.5) if example.size < 25 else (1,):
                    for shelf in [kind, *["arid"] * bool(arid)]:
                        entry = shrunk(piece, factor), example.name, piece[0].size
                        shelves[shelf].append((*entry, 1 if example.size < 25 else 2))
        kinds = "land", "water", "snow", "arid"
        self._land, self._water, self._snow, self._arid = (Shelf(shelves[kind]) for kind in kinds)
        self._snow_spectra = _spectra(points / "aberle-glaciers.csv", "", {"1", "2", "3"})
        waters = {
            "openWater",
            "offShoreSediment",
            "lightNearShoreSediment",
            "darkNearShoreSediment",
        }
        self._water_spectra = _spectra(points / "lake-superior.csv", "SR_", waters)

    def make(self, dice: Dice) -> Planes:
        """Return one kind of ground, or several with sharp borders between them."""
        makers = (self._any_land, self._soil, self._any_water, self._any_snow)
        kind = dice.rng.choice(6, p=(0.46, 0.12, 0.08, 0.14, 0.1, 0.1))
        if kind >= len(makers):
            return (self._salt_lake, self._mountains)[kind - len(makers)](dice)
        ground = makers[kind](dice)
        for _ in range(dice.rng.choice(3, p=(0.55, 0.35, 0.1))):
            other = dice.rng.choice(4, p=(0.4, 0.2, 0.36, 0.04))
            ground = joined(ground, makers[other](dice), _region(dice))
        if dice.chance(0.06):
            ground = joined(ground, self._burnt(dice), _region(dice))
        if dice.chance(0.25):
            ground[:7] += glint((ground[IS_WATER] > 0.5).astype(np.float32), dice)
        if dice.chance(0.3):
            _add_surf(ground, dice)
        if dice.chance(0.25):
            _add_plots(ground, dice)
        return ground

    def _piece(self, shelf: Shelf[Planes], dice: Dice) -> Planes:
        return dice.crop(shelf.draw(dice), turn=True).copy()

    def _any_land(self, dice: Dice) -> Planes:
        land = self._piece(self._land, dice)
        land[:7] *= dice.tint(0.07) * dice.scale(0.72, 1.3)
        return with_relief(land, dice) if dice.chance(0.15) else land

    def _textured(self, spectrum: Array, contrast: float, dice: Dice) -> Planes:
        """Give a spectrum the pattern of some real land."""
        land = self._piece(self._land, dice)[:7] + 0.03
        pattern = np.log(np.maximum(land[[RED, NIR]], 0.01))
        pattern -= pattern.mean(axis=(1, 2), keepdims=True)
        pattern /= pattern.std(axis=(1, 2), keepdims=True) + 0.01
        light = np.clip(pattern[0] * dice.one_of(-1, 1), -3, 2.5) * contrast
        colour = np.log(dice.tint(0.4)) * contrast * np.clip(pattern[1] + dice.noise(1.8), -3, 3)
        out = np.zeros((9, SIDE, SIDE), np.float32)
        out[:7] = np.reshape(spectrum, (7, 1, 1)) * np.exp(light + colour)
        return out

    def _soil(self, dice: Dice) -> Planes:
        """From dark rock to pale sand; bare ground always rises from blue to red."""
        red, slope = dice.scale(0.09, 0.55), dice.scale(1.3, 3)
        nir = red * dice.between(1.05, 1.4)
        swir = min(nir * dice.between(0.95, 1.5), 0.75)
        spectrum = [
            red / slope,
            red / slope ** dice.between(0.35, 0.6),
            red,
            nir,
            0,
            swir,
            swir * dice.between(0.6, 1),
        ]
        soil = self._textured(np.array(spectrum), dice.scale(0.025, 0.25), dice)
        return with_relief(soil, dice) if dice.chance(0.3) else soil

    def _burnt(self, dice: Dice) -> Planes:
        """As dark as a shadow, but unlike the ground around it, and bright in the SWIR."""
        red, swir = dice.scale(0.02, 0.07), dice.between(0.07, 0.2)
        blue, nir = red * dice.between(0.6, 0.9), red * dice.between(1.15, 1.9)
        spectrum = np.array([blue, (blue + red) / 2, red, nir, 0, swir, swir * 1.1])
        return self._textured(spectrum, dice.scale(0.08, 0.3), dice)

    def _salt(self, dice: Dice, whitest: float) -> Planes:
        """Salt and pale clay are nearly white, but warmer than cloud or snow.

        Damp salt is as dark as snow in the SWIR, but unlike snow it is as bright in near infrared
        as in red.
        """
        red, slope = dice.between(0.22, 0.85), dice.between(whitest, 1.45)
        swir = red * (dice.scale(0.04, 0.5) if dice.chance(0.6) else dice.between(0.5, 1.1))
        nir = red * (dice.between(0.92, 1.06) if swir < 0.3 * red else dice.between(0.99, 1.14))
        nir += max(0.4 - red, 0) * dice.between(0, 0.5)  # the duller, the more like soil
        green, far = red / slope ** dice.between(0.3, 0.65), swir * dice.between(0.3, 0.9)
        spectrum = np.array([red / slope, green, red, nir, 0, swir, far])
        salt = self._textured(spectrum, dice.scale(0.006, 0.1), dice)
        salt[SWIR1:7] *= np.exp(dice.noise(2.4) * dice.between(0, 0.4))
        return salt

    def _salt_lake(self, dice: Dice) -> Planes:
        """A pan in dry land: mud at the shore, zones of crust, and perhaps pink or green brine."""
        if dice.chance(0.2):
            return joined(self._salt(dice, 1.08), self._salt(dice, 1.08), _region(dice))
        ground = self._piece(self._arid, dice) if dice.chance(0.7) else self._soil(dice)
        depth = dice.noise(dice.one_of(2.4, 2.4, 3.0)) + dice.noise(1.8) * dice.scale(0.03, 0.3)
        shores = np.quantile(depth, np.sort(dice.rng.uniform(0.05, 0.97, 3)))
        mud = self._soil(dice) if dice.chance(0.4) else self._salt(dice, 1.2)
        last = self._salt(dice, 1.03)
        if dice.chance(0.35):
            last[:7] *= np.array(BRINES[dice.rng.integers(len(BRINES))], np.float32)[:, None, None]
            last[IS_WATER] = np.nan
        for zone, shore in zip((mud, self._salt(dice, 1.03), last), shores, strict=True):
            ground = joined(ground, zone, ((depth - shore) * dice.scale(2, 60)).clip(0, 1))
        return ground

    def _mountains(self, dice: Dice) -> Planes:
        """Woods or rock, with ice and snow up high, and the shadows that ridges cast."""
        red, slope = dice.scale(0.05, 0.25), dice.between(0.95, 1.5)
        nir, swir = red * dice.between(0.75, 1.25), red * dice.between(0.55, 1.7)
        stone = np.array([red / slope, red / slope**0.4, red, nir, 0, swir, 0.85 * swir])
        height, sun = terrain.mountains(dice)
        lines = np.quantile(height, np.sort(dice.rng.random(2)))
        height = height + dice.noise(1.2) * dice.scale(0.05, 0.4)
        ground = self._textured(stone, dice.scale(0.06, 0.25), dice)
        ground[:7] = blur(ground[:7], dice.between(0, 1.5))
        if dice.chance(0.45):
            low = ((lines[0] - height) * 4).clip(0, 1) if dice.chance(0.6) else np.ones_like(sun)
            ground = joined(ground, self._piece(self._land, dice), low)
        for brightness in [dice.between(0.35, 0.7), 1] * dice.chance(0.55):
            cover = dice.rng.choice(self._snow_spectra) * brightness
            snow = self._textured(cover, dice.scale(0.02, 0.12), dice)
            snow[IS_SNOW] = 1
            line = lines[1] - 0.4 * (brightness < 1)
            ground = joined(ground, snow, ((height - line) * 8).clip(0, 1))
        return terrain.lit(ground, sun, dice.between(0.4, 1.1))

    def _any_water(self, dice: Dice) -> Planes:
        water = self._piece(self._water, dice)
        if dice.chance(0.55):
            spectrum = dice.rng.choice(self._water_spectra).astype(np.float32)[:, None, None]
            silt = np.array(
                [
                    0.5,
                    dice.between(0.7, 1),
                    dice.between(0.4, 1.25),
                    dice.between(0.05, 0.6),
                    0,
                    0.02,
                    0.01,
                ]
            )
            plume = np.exp(dice.noise(2.4) * dice.between(0.03, 0.3)) * dice.scale(0.003, 0.2)
            waves = water[:7] - water[:7].mean(axis=(1, 2), keepdims=True)
            water[:7] = waves + spectrum + silt[:, None, None] * np.minimum(plume, 0.25)
        water[IS_WATER], water[IS_SNOW] = 1, 0
        return water

    def _any_snow(self, dice: Dice) -> Planes:
        if dice.chance(0.3):
            snow = self._piece(self._snow, dice)
            snow[:7] *= dice.tint(0.02) * dice.scale(0.75, 1.2)
            return snow
        if dice.chance(0.45):
            return self._ice_sheet(dice) if dice.chance(0.7) else self._floating_ice(dice)
        spectrum = dice.rng.choice(self._snow_spectra) * dice.scale(0.85, 1.15)
        spectrum[SWIR1:] += dice.between(0, 0.1) * spectrum[RED]  # fine, dry snow is brighter here
        snow = self._textured(spectrum, dice.scale(0.008, 0.08), dice)
        snow[IS_SNOW] = 1
        if dice.chance(0.7):
            land = self._piece(self._land, dice)
            land[:7] *= np.array([1, 0.8, 0.9, 0.5, 1, 0.5, 0.6], np.float32)[:, None, None]
            pattern = land[RED] / (land[RED].std() + 1e-3) + dice.noise(1.2) * dice.between(0.2, 1)
            bare = np.clip((np.quantile(pattern, dice.between(0.03, 0.7)) - pattern) * 2.5, 0, 1)
            if dice.chance(0.4):  # snow between trees, within each pixel
                bare = (dice.between(0.55, 0.85) - 0.1 * (pattern - pattern.mean())).clip(0, 0.93)
            snow = joined(snow, land, bare)
        return with_relief(snow, dice) if dice.chance(0.6) else snow

    def _ice_sheet(self, dice: Dice) -> Planes:
        """Snow with hardly any pattern. Unlike cloud, it is darker in near infrared than in red."""
        red, swir = dice.between(0.78, 1.0), dice.scale(0.03, 0.25)
        nir = red * (0.88 + 0.4 * swir + dice.between(-0.04, 0.02))
        spectrum = [red * dice.between(0.99, 1.03), red, red, nir, 0, swir, swir * 1.1]
        snow = self._textured(np.array(spectrum), dice.scale(0.0007, 0.012), dice)
        snow[:7] *= 1 + dice.noise(dice.one_of(1.8, 2.4, 3.0)) * dice.scale(0.001, 0.015)
        snow[IS_SNOW] = 1
        return snow

    def _floating_ice(self, dice: Dice) -> Planes:
        """Grey ice on a lake or the sea, with drifts of snow and cracks."""
        red = dice.between(0.2, 0.7)
        shape = [dice.between(1, 1.25), dice.between(1, 1.1), 1, dice.between(0.55, 0.9), 0, 0, 0]
        ice = self._textured(np.array(shape) * red + 0.01, dice.scale(0.02, 0.2), dice)
        ice[IS_SNOW] = 1
        for other in (self._ice_sheet, self._any_water):
            if dice.chance(0.6):
                ice = joined(ice, other(dice), _region(dice))
        return ice


def _clear_tiles(example: Example) -> Iterator[Planes]:
    image = _all_bands(example.image[:7] - own_glow(example))
    planes = np.concatenate([image, example.targets[[WATER, SNOW]]])
    doubt = ~(example.targets[CLOUD] < 0.5) | ~(example.targets[SHADOW] < 0.5)
    for top in range(0, max(planes.shape[1] - TILE // 2, 1), TILE):
        for left in range(0, max(planes.shape[2] - TILE // 2, 1), TILE):
            tile = np.s_[top : top + TILE, left : left + TILE]
            piece, unsure = planes[:, *tile].copy(), doubt[tile]
            if unsure.mean() < 0.004:
                piece[:, unsure] = np.median(piece[:, ~unsure], axis=1, keepdims=True)
                yield piece


def _spectra(path: Path, prefix: str, classes: set[str]) -> Array:
    with path.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["class"] in classes and trains(row)]
    columns = ("B2", "B3", "B4", "B8", "B10", "B11", "B12")
    spectra = np.array([[float(row.get(prefix + c) or 0) for c in columns] for row in rows])
    spectra[:, SWIR2] = np.where(spectra[:, SWIR2] > 0, spectra[:, SWIR2], spectra[:, SWIR1])
    spectra = spectra[~np.isnan(spectra).any(axis=1)]
    return np.asarray(spectra[spectra[:, NIR] > 0.25] if not prefix else spectra)


def _all_bands(image: Planes) -> Planes:
    """Estimate missing SWIR bands from red and near infrared; no light comes back at 1375 nm."""
    image = image.copy()
    if np.isnan(image[SWIR1]).all():
        dry = np.clip((image[NIR] / np.maximum(image[GREEN], 0.01) - 0.7) / 0.6, 0, 1)
        image[SWIR1] = 0.3 * image[NIR] + 1.25 * np.minimum(image[RED], image[NIR]) * dry
    if np.isnan(image[SWIR2]).all():
        image[SWIR2] = np.minimum(0.35 * image[SWIR1] + 0.7 * image[RED], 0.9 * image[SWIR1])
    image[CIRRUS:] = np.nan_to_num(image[CIRRUS:])  # the darkest water is stored as nodata
    image[CIRRUS] = 0
    return image


def _region(dice: Dice) -> Plane:
    """Return a coast, some lakes or a river, with an edge a pixel wide."""
    field = dice.noise(2.4 if dice.chance(0.7) else 1.8)
    field = field - np.quantile(field, dice.between(0.4, 0.97))
    slope = np.hypot(*np.gradient(field)) + 1e-3
    if dice.chance(0.2):
        return np.clip(dice.scale(0.5, 5) - abs(field) / blur(slope, 2), 0, 1)
    return np.clip(0.5 + field / slope, 0, 1)


def _add_surf(ground: Planes, dice: Dice) -> None:
    """Break waves along any shore. Foam is white, and much darker in the SWIR."""
    water = ground[IS_WATER] > 0.5
    if 0.1 < water.mean() < 0.95:
        offshore = ndimage.distance_transform_edt(water) / dice.scale(1.5, 6)
        foam = np.clip(1.2 - offshore + 0.6 * dice.noise(1.2), 0, 1) * water * (offshore < 2)
        swir = dice.between(0.1, 0.45)
        colour = np.array([1, 1, 0.97, dice.between(0.7, 0.95), 0, swir, 0.7 * swir])
        ground[:7] += colour[:, None, None] * foam * dice.between(0.12, 0.5)


def _add_plots(ground: Planes, dice: Dice) -> None:
    """Scatter straight-edged things: white roofs, greenhouses, or dark ploughed fields."""
    y, x = np.mgrid[-12:12, -12:12].astype(np.float32)
    angle, bright = dice.between(0, np.pi), dice.chance(0.7)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    centre, spread = dice.rng.integers(0, SIDE - 24, 2), dice.scale(8, 80)
    for _ in range(int(dice.scale(3, 50))):
        top, left = (centre + dice.rng.normal(0, spread, 2)).astype(int) % (SIDE - 24)
        half = [dice.scale(0.4, 5) if bright else dice.scale(2, 8) for _ in range(2)]
        share = np.clip(half[0] + 0.5 - abs(along), 0, 1) * np.clip(
            half[1] + 0.5 - abs(across), 0, 1
        )
        place = ground[:, top : top + 24, left : left + 24]
        plot = np.zeros_like(place)
        if bright:
            plot[:7] = dice.tint(0.1) * dice.between(0.2, 0.8)
        else:
            plot[:7] = np.array([0.5, 0.7, 0.9, 1.4, 0, 2.2, 1.9])[:, None, None] * dice.between(
                0.04, 0.09
            )
        plot[CIRRUS] = 0
        place[:] = joined(place, plot, share * ~(place[IS_WATER] > 0.5))
