"""The models that come with the package (docs/model-card.md)."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

from cloudmask_core.features.network import Network
from cloudmask_core.models.model import Model, load_model
from cloudmask_core.sensors.missions import BLUE, GREEN, NIR, RED, STAND_INS, SWIR1

FOLDER = Path(__file__).with_name("bundled")
THREE_BANDS, FOUR_BANDS, SWIR = (f"starter-{name}.cloudmask" for name in ("3band", "4band", "swir"))
RESNET = "starter-resnet.cloudmask"  # group Deep, before any training of a user's


def starter_for(bands: Collection[str]) -> Path:
    """Return the bundled model that makes the most of these bands."""
    infrared = NIR in bands or STAND_INS[NIR] in bands
    if BLUE not in bands and GREEN in bands and RED in bands and infrared:
        return FOLDER / THREE_BANDS
    return FOLDER / (SWIR if SWIR1 in bands else FOUR_BANDS)


@cache
def load_starter(path: Path) -> Model:
    """Load a bundled model once."""
    return load_model(path)


def starter_network() -> Network:
    """Return the network of feature group N, which the bundled maskers share."""
    network = load_starter(FOLDER / FOUR_BANDS).recipe.network
    if network is None:
        raise ValueError("the bundled model has no network")
    return network
