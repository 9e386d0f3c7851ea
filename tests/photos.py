"""Made-up sky photos whose classes differ in texture."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

GRAIN = {"smooth": 4, "lumpy": 24, "grainy": 96}


def sky(name, seed, side=96):
    coarse = np.random.default_rng([seed, GRAIN[name]]).integers(60, 200, (GRAIN[name],) * 2, "u1")
    grey = np.asarray(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))
    return np.dstack([grey, grey, grey // 2 + 120])


def write_view(folder, count, seed=0, names=tuple(GRAIN), dim=1.0):
    for name in names:
        Path(folder, name).mkdir(parents=True)
        for number in range(count):
            pixels = (sky(name, 1000 * seed + number) * dim).astype(np.uint8)
            Image.fromarray(pixels).save(Path(folder, name, f"{number}.png"))
    return Path(folder)


def write_located(path, name="lumpy"):
    """A JPEG taken at 33.5 S, 70.25 W on 2024-05-06."""
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:05:06 07:08:09"
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "S", 2: (33, 30, 0), 3: "W", 4: (70, 15, 0)})
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(sky(name, 77)).save(path, exif=exif, quality=100, subsampling=0)
    return Path(path)
