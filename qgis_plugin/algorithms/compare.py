"""`cloudmask:compare`."""

from __future__ import annotations

from qgis.core import QgsProcessingException, QgsProcessingOutputString

from ..core import summaries, tr
from ..styles import style_classes
from .base import Algorithm, Values, accuracies
from .fields import Field
from .form import Form
from .from_options import Option, fields_of

SLOTS = ("", "_2", "_3", "_4", "_5")  # each holds the masks of one legend
ON_MAIN_FORM = 2


class Compare(Algorithm):
    """A reference and masks to a report."""

    command, family = "compare", "masking"
    keywords = "accuracy,confusion,kappa,validate,scl,sen2cor,fmask,maja"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Compare masks")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Scores masks against a reference raster, polygons or points, over the pixels that "
            "are valid in all. They may lie on any grids. Each program's masks go in a list "
            "of their own; Advanced has more lists.\n"
            "For many scenes, choose a reference for each, and give each list one mask for each "
            "reference, in the same order.\n"
            "The numeric outputs are those of the first mask."
        )

    def fields_of(self, option: Option) -> list[Field]:
        """Give the masks several lists, each with its legend. Their names are the layers' own."""
        if option.name != "masks":
            return [] if option.name in ("legend", "names") else fields_of(option)
        made = []
        for number, suffix in enumerate(SLOTS, 1):
            label = tr("Masks of program {}").format(number) if suffix else tr("Masks")
            label = tr("Masks of another program") if number == ON_MAIN_FORM else label
            own = {"key": f"MASK{suffix}", "label": label, "advanced": number > ON_MAIN_FORM}
            made += fields_of(option.but(**own, default=None if suffix else option.default))
            own |= {"key": f"LEGEND{suffix}", "label": tr("Legend of {}").format(label.lower())}
            made += fields_of(self.declared()["legend"].but(**own))
        return made

    def initAlgorithm(self, configuration: Values | None = None) -> None:
        """Add the winner's name to the outputs."""
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputString("BEST", tr("Name of the best mask")))

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return {
            **accuracies(),
            "KAPPA": tr("Kappa"),
            "USERS_ACCURACY": tr("User's accuracy"),
            "PRODUCERS_ACCURACY": tr("Producer's accuracy"),
            "F1": tr("F1"),
            "IOU": tr("IoU"),
            "SCORED_PERCENT": tr("Per cent of the reference that was scored"),
        }

    def arguments(self, form: Form) -> list[str]:
        """Follow each reference with its masks, and each mask with its legend."""
        by_key = {field.parameter.name(): field for field in self.fields()}
        references = by_key.pop("REFERENCE").arguments(form)
        scenes = [[reference] for reference in references]
        for number, suffix in enumerate(SLOTS, 1):
            masks = by_key.pop(f"MASK{suffix}").read(form)
            legend = "".join(by_key.pop(f"LEGEND{suffix}").read(form))
            if len(scenes) > 1 and len(masks) not in (0, len(scenes)):
                raise QgsProcessingException(
                    tr("List {} has {} masks: give one for each of the {} references.").format(
                        number, len(masks), len(scenes)
                    )
                )
            for index, mask in enumerate(masks):
                scenes[index % len(scenes)] += [f"--mask={mask}", f"--legend={legend}"]
            if len(scenes) == 1:
                scenes[0] += [f"--name={form.name_of(m)}" for m in form.listed(f"MASK{suffix}")]
        others = [argument for field in by_key.values() for argument in field.arguments(form)]
        return [argument for scene in scenes for argument in scene] + others

    def finish(self, result: Values, form: Form) -> Values:
        """Return the first mask's pooled scores; one that is undefined is NULL."""
        if "DISAGREEMENT" in form.outputs:
            style_classes(form.context, form.outputs["DISAGREEMENT"], result["classes"])
        first = result["ranking"][result["maskers"][0]["name"]]
        scores = {name.upper(): first[name] for name in summaries.FIGURES}
        return scores | {
            "SCORED_PERCENT": result["scored_percent"],
            "BEST": next(iter(result["ranking"])),
        }
