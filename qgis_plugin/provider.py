"""The `cloudmask` Processing provider, and its one setting."""

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsProcessingModelAlgorithm, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .algorithms import ALGORITHMS
from .core import ICON, MODELS, tr
from .runtime.interpreter import PYTHON_SETTING


class CloudmaskProvider(QgsProcessingProvider):
    """Lists the algorithms in the Toolbox."""

    def id(self) -> str:
        """Return the prefix of every algorithm's id."""
        return "cloudmask"

    def name(self) -> str:
        """Return the name in the Toolbox."""
        return "Cloudmask"

    def icon(self) -> QIcon:
        """Return the icon in the Toolbox."""
        return QIcon(ICON)

    def load(self) -> bool:
        """Add the setting."""
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        label = tr("Python that runs Cloudmask")
        ProcessingConfig.addSetting(Setting(self.name(), PYTHON_SETTING, label, "", Setting.FILE))
        ProcessingConfig.readSettings()
        return True

    def unload(self) -> None:
        """Remove the setting."""
        ProcessingConfig.removeSetting(PYTHON_SETTING)

    def loadAlgorithms(self) -> None:
        """Add each algorithm, and then the example models, which are made of them."""
        for algorithm in ALGORITHMS:
            self.addAlgorithm(algorithm())
        for path in sorted(MODELS.glob("*.model3")):
            model = QgsProcessingModelAlgorithm()
            if model.fromFile(str(path)):
                self.addAlgorithm(model)

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        """Return GeoPackage's, the one vector format that the core writes."""
        return ["gpkg"]

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        """Return GeoTIFF's, the one format that the core writes."""
        return ["tif", "tiff"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """Return the same for the QGIS versions that ask in this way."""
        return [("GTiff", extension) for extension in self.supportedOutputRasterLayerExtensions()]

    def supportsNonFileBasedOutput(self) -> bool:
        """Return False: a child process can only write files."""
        return False
