"""Which chips each network may learn from, so that every score comes from an unseen scene."""

import re
from collections.abc import Iterable

# Bright or treacherous ground, kept out of all but the last network to test for false cloud.
HELD_GROUND = re.compile(
    r"narrabeen|vinciguerra|288afc34|38D_378R|turbid|fall_s2_(cloudy_)?85"
    r"|summer_s2_(cloudy_)?101|test_\d*[05]\.|29RKH"
)
FOLDS = ("fold0", "fold1")


def deal(names: Iterable[str]) -> dict[str, str]:
    """Return the fold that scores each labelled chip. Chips of one scene or site stay together."""
    labelled = sorted(name for name in names if name.startswith("labelled/"))
    landsat = [name for name in labelled if "landsat" in name]
    return {
        name: FOLDS[landsat.index(name) % 2 if name in landsat else int(name.endswith("demo4"))]
        for name in labelled
    }


def seen_by(network: str, names: Iterable[str]) -> set[str]:
    """Return the chips that train `base`, one of `FOLDS`, or `final`."""
    names = set(names)
    if network == "final":
        return names
    folds = deal(names)
    unseen = {name for name, fold in folds.items() if network in ("base", fold)}
    return {name for name in names - unseen if not HELD_GROUND.search(name)}
