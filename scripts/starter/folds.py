"""Which sites each network may learn from, so that every score comes from an unseen one."""

import re
import zlib

FOLDS = ("fold0", "fold1")
HELD_OUT = (  # what each fold is scored on; Landsat's scenes and California's fires are dealt out
    "labelled/drivendata$|424A|narrabeen|tfm|vinciguerra|T49JGM|kakarla|288afc34|sen12mscr/85",
    "demo4|alberta|C91C|_146|mscomposer|sen2dwater|29RKH|29UNU|parana|landslide|sen12mscr/136",
)


def fold_of(site: str) -> str | None:
    """Return the fold that never sees a site, or None for a site that is not scored."""
    if re.search("biome|fires", site):
        return FOLDS[zlib.crc32(site.encode()) % 2]
    return next((f for f, held in zip(FOLDS, HELD_OUT, strict=True) if re.search(held, site)), None)


def sees(stage: str, site: str) -> bool:
    """Whether `base`, one of `FOLDS` or any later stage may learn from a site."""
    return fold_of(site) is None if stage == "base" else fold_of(site) != stage


def trains(point: dict[str, str]) -> bool:
    """Whether a labelled point's glacier or date may be learnt from. The rest are for scoring."""
    return zlib.crc32((point.get("site_name") or point["date"]).encode()) % 3 > 0
