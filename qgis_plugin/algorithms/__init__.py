"""One Processing algorithm a file."""

from .apply import Apply
from .binarize import Binarize
from .compare import Compare
from .features import Features
from .predict import Predict
from .rank import Rank
from .refine import Refine
from .train import Train

ALGORITHMS = (Predict, Apply, Binarize, Compare, Refine, Train, Rank, Features)
