"""The options that `sky train` and `sky evaluate` share."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cloudmask_core import choices
from cloudmask_core.errors import CloudmaskError, check_choice, check_range
from cloudmask_core.raster.files import PathName
from cloudmask_core.sky import metric, softmax
from cloudmask_core.sky.descriptor import Descriptor
from cloudmask_core.sky.examples import Examples
from cloudmask_core.sky.model import CIRCLES, Head

log = logging.getLogger(__name__)


def check_circle(option: str, circle: float | None) -> None:
    """Refuse a circle that is neither none nor of a likely size."""
    check_range(f"{option}, unless 0,", circle or None, *CIRCLES)


@dataclass(frozen=True)
class SkyOptions:
    """See docs/sky.md. `descriptor` and `metric` default to those of the preset.

    `parts` is the paper's K and `rank` its r. `fine_tune` counts epochs. `circle` is a fisheye's
    diameter in per cent of the shorter side; `source_circle` overrules it for the source.
    """

    preset: str = choices.PRESETS[0]
    descriptor: str | None = None
    metric: str | None = None
    backbone: str = choices.BACKBONES[0]
    weights: PathName | None = None
    layers: str | int | Sequence[int] = choices.SKY_LAYERS
    parts: int = choices.SKY_PARTS
    scaling: str = choices.SCALINGS[0]
    rank: int = choices.SKY_RANK
    wml_form: str = choices.WML_FORMS[0]
    fine_tune: int = 0
    circle: float = 0
    source_circle: float | None = None
    path_field: str | None = None
    field: str | None = None
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        check_choice("--preset", self.preset, choices.PRESETS)
        check_choice("--metric", self.metric, choices.METRICS)
        check_choice("--wml-form", self.wml_form, choices.WML_FORMS)
        check_range("--rank", self.rank, 1, 10_000)
        check_range("--fine-tune", self.fine_tune, 0, 100)
        check_range("--seed", self.seed, 0, 2**31 - 1)
        check_circle("--circle", self.circle)
        check_circle("--source-circle", self.source_circle)
        if self.recipe.uses_dinov2 and self.head == "chi2":
            raise CloudmaskError("chi2 compares histograms: with DINOv2, choose another --metric.")
        if self.fine_tune and not self.recipe.uses_vgg:
            raise CloudmaskError("--fine-tune trains VGG: choose --descriptor tdlbp or dlbp.")
        if self.weights and not self.recipe.uses_vgg:
            log.warning("%s does without VGG, so --weights is not used.", self.recipe.name)

    @cached_property
    def recipe(self) -> Descriptor:
        """The descriptor, as yet without weights."""
        name = choices.SKY_PRESETS[self.preset][0]
        words = re.findall(r"[^\s,;+&()\[\]]+", re.sub("conv_?", "", str(self.layers).lower()))
        layers = sorted(set(map(int, words))) if all(map(str.isdecimal, words)) else []
        settings = self.backbone, tuple(layers), self.parts, self.scaling
        return Descriptor(self.descriptor or name, *settings)

    @property
    def head(self) -> str:
        """The metric."""
        return self.metric or choices.SKY_PRESETS[self.preset][1]

    @property
    def method(self) -> str:
        """The descriptor and the metric, in words."""
        recipe, details = self.recipe, []
        if recipe.uses_vgg:
            tuned = f", fine-tuned for {self.fine_tune} epochs" if self.fine_tune else ""
            layers = "+".join(map(str, recipe.layers))
            details.append(f"{recipe.backbone}{tuned}, convolution {layers}, K = {recipe.parts}")
        if "lbp" in recipe.name:
            details.append(f"histograms as {recipe.scaling}")
        about = f" ({', '.join(details)})" if details else ""
        rank = f", r = {self.rank}" if "ml" in self.head else ""
        return f"{recipe.name}{about} with {self.head}{rank}"

    def fit(self, examples: Examples, classes: int) -> tuple[Head, str | None]:
        """Return the head, and for ML and WML the form that it has."""
        if self.head == "linear":
            return softmax.fit(examples, classes), None
        if self.head == "chi2":
            return metric.Neighbours.of(examples), None
        settings = self.rank, self.wml_form, self.recipe.uses_dinov2, self.seed
        return metric.learn(examples, self.head == "wml", *settings)
