"""One Processing algorithm a file."""

from .apply import Apply
from .applyfolder import ApplyFolder
from .binarize import Binarize
from .compare import Compare
from .composite import Composite
from .doctor import Doctor
from .features import Features
from .polygons import Polygons
from .predict import Predict
from .predictfolder import PredictFolder
from .rank import Rank
from .refine import Refine
from .series import Series
from .setup import Setup
from .skyclassify import SkyClassify
from .skyevaluate import SkyEvaluate
from .skytrain import SkyTrain
from .train import Train

ALGORITHMS = (
    *(Setup, Predict, PredictFolder, Apply, ApplyFolder, Binarize, Polygons, Compare),
    *(Series, Composite, Doctor),
    *(Refine, Train, Rank, Features, SkyTrain, SkyClassify, SkyEvaluate),
)
