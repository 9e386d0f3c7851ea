"""A sky model, and its place in the model file (docs/model-format.md)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.archive import Arrays, filed, read_archive, under, write_archive
from cloudmask_core.options import CIRCLES, METRICS
from cloudmask_core.sky.descriptor import Descriptor
from cloudmask_core.sky.metric import Neighbours
from cloudmask_core.sky.softmax import Softmax
from cloudmask_core.sky.uncertainty import UNKNOWN, Uncertainty

Head = Softmax | Neighbours
BUNDLED = Path(__file__).with_name("starter-sky.cloudmask")


@dataclass(frozen=True)
class SkyModel:
    """`circle` is the crop of the camera that it serves, or 0."""

    descriptor: Descriptor
    circle: float
    metric: str
    head: Head
    classes: tuple[str, ...]
    provenance: Mapping[str, Any]
    uncertainty: Uncertainty

    def name(self, pixels: Array, describe: Callable[[Array], Array]) -> tuple[str, float]:
        """Return a photo's class and the chance that it is right; or unknown, and 0."""
        if self.uncertainty.refuses(pixels) or not self.uncertainty.is_sky(
            values := describe(pixels)
        ):
            return UNKNOWN, 0.0
        (label,), confidence = self.head.classify(values[None])
        return self.classes[label], float(self.uncertainty.probability(confidence)[0])


def save_sky_model(model: SkyModel, path: Path) -> None:
    """Write the model with the VGG layers that it needs."""
    settings = dict(vars(model.descriptor))
    arrays = {f"vgg/{name}": array for name, array in settings.pop("weights").items()}
    manifest = {"kind": "sky", **vars(model), "descriptor": settings}
    for part in "head", "uncertainty":
        arrays |= filed(part, manifest.pop(part))
    write_archive(path, manifest, arrays)


def load_sky_model(path: Path) -> SkyModel:
    """Read and validate a model file, which is not trusted."""
    return read_archive(path, "sky", _assemble)


def _assemble(manifest: Mapping[str, Any], arrays: Arrays) -> SkyModel:
    settings = manifest["descriptor"] | {"layers": tuple(manifest["descriptor"]["layers"])}
    try:
        descriptor = Descriptor(**settings, weights=under("vgg", arrays))
    except CloudmaskError as error:
        raise ValueError("its descriptor is not valid") from error
    model = SkyModel(
        descriptor,
        float(manifest["circle"]),
        manifest["metric"],
        (Softmax if manifest["metric"] == "linear" else Neighbours)(**under("head", arrays)),
        tuple(manifest["classes"]),
        dict(manifest["provenance"]),
        Uncertainty(**under("uncertainty", arrays))
        if manifest["version"] > 1
        else Uncertainty.none(),
    )
    if not (
        model.metric in METRICS
        and (not model.circle or CIRCLES[0] <= model.circle <= CIRCLES[1])
        and len(set(model.classes)) == len(model.classes) > 1
        and all(isinstance(name, str) for name in model.classes)
    ):
        raise ValueError("its manifest is not valid")
    descriptor.check_weights()
    model.uncertainty.check(descriptor.uses_dinov2)
    model.head.check(descriptor.length, len(model.classes))
    return model
