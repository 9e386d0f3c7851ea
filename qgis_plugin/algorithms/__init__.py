"""One Processing algorithm a file."""

from .apply import Apply
from .binarize import Binarize
from .compare import Compare
from .features import Features
from .predict import Predict
from .predictfolder import PredictFolder
from .rank import Rank
from .refine import Refine
from .setup import Setup
from .skyclassify import SkyClassify
from .skyevaluate import SkyEvaluate
from .skytrain import SkyTrain
from .train import Train

ALGORITHMS = (
    *(Setup, Predict, PredictFolder, Apply, Binarize, Compare),
    *(Refine, Train, Rank, Features, SkyTrain, SkyClassify, SkyEvaluate),
)
