"""One Processing algorithm a file."""

from .features import Features
from .predict import Predict
from .train import Train

ALGORITHMS = (Predict, Train, Features)
