"""What every algorithm shares: its form becomes a command, and the result becomes its outputs."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
)
from qgis.PyQt.QtGui import QIcon

from ..core import ICON, options, summaries, tr
from ..runtime import engine, installer, interpreter, offer
from .fields import Field
from .form import Form
from .from_options import Option, fields_of

Values = dict[str, Any]


def accuracies() -> dict[str, str]:
    """Return the labels of the two usual numeric outputs."""
    return {"ACCURACY": tr("Accuracy"), "BALANCED_ACCURACY": tr("Balanced accuracy")}


class Algorithm(QgsProcessingAlgorithm):
    """A subclass gives its job, group, texts and numeric outputs."""

    command = ""
    family = ""
    keywords = ""
    _set_up = False

    def fields(self) -> Sequence[Field]:
        """Return the form from top to bottom, with the outputs last."""
        declared = self.declared().values()
        order = sorted(declared, key=lambda each: (each.kind == "output", each.advanced))
        return [field for option in order for field in self.fields_of(option)]

    def declared(self) -> dict[str, Option]:
        """Return the job's options."""
        return options.JOBS[self.command].declared

    def fields_of(self, option: Option) -> list[Field]:
        """Return the fields of one option."""
        return fields_of(option)

    def numbers(self) -> dict[str, str]:
        """Return the label of each numeric output, by key."""
        return {}

    def words(self) -> list[str]:
        """Return the command's name."""
        return self.command.split("_")

    def arguments(self, form: Form) -> list[str]:
        """Return the command's arguments."""
        return [argument for field in self.fields() for argument in field.arguments(form)]

    def finish(self, result: Values, form: Form) -> Values:
        """Return the numeric outputs, and see to the styles."""
        return {key: result.get(key.lower()) for key in self.numbers()}

    def shortHelpString(self) -> str:
        """Return the help beside the form: what it does, and then each field of the main form."""
        main = (each for each in self.declared().values() if each.label and not each.advanced)
        fields = (
            f"<b>{escape(tr(o.label))}.</b> {escape(tr(o.help))}"
            for o in main
            if o.kind != "output"
        )
        return "\n".join([self.about(), *fields])

    def about(self) -> str:
        """Return what it does."""
        raise NotImplementedError

    def name(self) -> str:
        """Return the id within the provider."""
        return self.command.replace("_", "")

    def groupId(self) -> str:
        """Return the id of its group in the Toolbox."""
        return self.family

    def group(self) -> str:
        """Return the name of that group."""
        return {
            "masking": tr("Masking"),
            "seasons": tr("Time series and composites"),
            "setup": tr("Set-up"),
            "sky": tr("Sky photos"),
            "training": tr("Training"),
        }[self.family]

    def createInstance(self) -> "Algorithm":
        """Return a fresh copy."""
        return type(self)()

    def icon(self) -> QIcon:
        """Return the icon in the Toolbox."""
        return QIcon(ICON)

    def tags(self) -> list[str]:
        """Return the words that the Toolbox's search finds."""
        return [*tr("cloud,mask,sentinel-2").split(","), *self.keywords.split(",")]

    def initAlgorithm(self, configuration: Any = None) -> None:
        """Declare the parameters and outputs."""
        for field in self.fields():
            self.addParameter(field.parameter)
        for key, label in self.numbers().items():
            self.addOutput(QgsProcessingOutputNumber(key, label))

    def prepareAlgorithm(self, parameters: Values, context: Any, feedback: Any) -> bool:
        """Offer to set up, if that has not been done. Only this step may ask."""
        self._set_up = self.family != "setup" and offer.wants_set_up()
        return True

    def processAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        """Run the core."""
        if self._set_up:
            installer.install(self.family == "sky", False, feedback)
        python, variables = interpreter.find_python()
        form = Form(self, parameters, context, feedback)
        form.arguments = self.arguments(form)
        arguments = [*self.words(), *form.arguments]
        result = engine.run(python, variables, arguments, list(form.outputs.values()), feedback)
        for line in summaries.summarise(self.command, result):
            # The log is HTML, which would close up a table's columns.
            feedback.pushConsoleInfo(re.sub(r" (?= )", "\N{NO-BREAK SPACE}", line))
        others = self.finish(result, form)
        return {**form.outputs, **others}
