"""The method that `sky train` and `sky evaluate` are asked for."""

import logging
import re
from functools import cached_property
from typing import Any

from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.options import SkyOptions
from cloudmask_core.sky import metric, softmax
from cloudmask_core.sky.descriptor import Descriptor
from cloudmask_core.sky.examples import Examples
from cloudmask_core.sky.model import Head

log = logging.getLogger(__name__)


PRESETS = {"default": ("dinov2", "linear"), "paper": ("tdlbp", "wml")}


class SkyMethod(SkyOptions):
    """The descriptor and the metric that some options come to (docs/sky.md)."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if self.recipe.uses_dinov2 and self.head == "chi2":
            raise CloudmaskError(
                f"chi2 compares histograms: with DINOv2, choose another {spell('metric')}."
            )
        if self.fine_tune and not self.recipe.uses_vgg:
            raise CloudmaskError(
                f"{spell('fine_tune')} trains VGG: choose tdlbp or dlbp as {spell('descriptor')}."
            )
        if self.weights and not self.recipe.uses_vgg:
            log.warning(
                "%s does without VGG, so %s is not used.", self.recipe.name, spell("weights")
            )

    @cached_property
    def recipe(self) -> Descriptor:
        """The descriptor, as yet without weights."""
        name = PRESETS[self.preset][0]
        words = re.findall(r"[^\s,;+&()\[\]]+", re.sub("conv_?", "", str(self.layers).lower()))
        layers = sorted(set(map(int, words))) if all(map(str.isdecimal, words)) else []
        settings = self.backbone, tuple(layers), self.parts, self.scaling
        return Descriptor(self.descriptor or name, *settings)

    @property
    def head(self) -> str:
        """The metric."""
        return self.metric or PRESETS[self.preset][1]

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

    def fit(self, examples: Examples, classes: int, either: bool = True) -> tuple[Head, str]:
        """Return the head, and what validation chose for it.

        Without `either`, a nearest neighbour is sought in both cameras, as the paper has it.
        """
        if self.head == "linear":
            return softmax.fit(examples, classes), ""
        forms = ["corrected", "printed"] if self.wml_form == "auto" else [self.wml_form]
        settings = self.rank, forms * (self.head != "chi2"), self.recipe.uses_dinov2, self.seed
        return metric.learn(examples, self.head == "wml", *settings, either)
