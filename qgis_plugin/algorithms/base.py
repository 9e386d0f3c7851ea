"""What every algorithm shares: its form becomes a command, and the result becomes its outputs."""

import re
from collections.abc import Sequence
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
)
from qgis.PyQt.QtGui import QIcon

from .. import engine, interpreter
from ..core import ICON, summaries, tr
from .fields import Field
from .form import Form

Values = dict[str, Any]


class Algorithm(QgsProcessingAlgorithm):
    """A subclass gives its job, group, texts, fields and numeric outputs."""

    command = ""
    family = ""
    keywords = ""

    def fields(self) -> Sequence[Field]:
        """Return the form, from top to bottom."""
        raise NotImplementedError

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

    def processAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        """Run the core."""
        python, variables = interpreter.find_python()
        form = Form(self, parameters, context, feedback)
        arguments = [*self.words(), *self.arguments(form)]
        try:
            result = engine.run(python, variables, arguments, list(form.outputs.values()), feedback)
        except QgsProcessingException as error:
            raise QgsProcessingException(self._in_the_forms_words(str(error))) from None
        for line in summaries.summarise(self.command, result):
            # The log is HTML, which would close up a table's columns.
            feedback.pushConsoleInfo(re.sub(r" (?= )", "\N{NO-BREAK SPACE}", line))
        return {**form.outputs, **self.finish(result, form)}

    def _in_the_forms_words(self, message: str) -> str:
        """Say which field stands for each option that the core's message names."""
        labels = {field.option: field.parameter.description() for field in reversed(self.fields())}
        for option in dict.fromkeys(re.findall(r"--[a-z-]+", message)):
            if option in labels:
                message += " " + tr('Here, {} is the field "{}".').format(option, labels[option])
        return message
