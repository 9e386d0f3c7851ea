"""The distances from some photos to many."""

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.compiling import kernel


@kernel
def add_distances(values: Array, gallery: Array, chi_square: bool, distances: Array) -> None:
    """The inner loops run along the gallery, where no sum has to be reordered to vectorise."""
    for first in range(0, gallery.shape[1], 256):
        for query in range(len(values)):
            into = distances[query, first : first + 256]
            for k, value in enumerate(values[query]):
                line = gallery[k, first:]
                if chi_square:
                    for n in range(len(into)):
                        into[n] += (line[n] - value) ** 2 / (line[n] + value + np.float32(1e-20))
                else:
                    for n in range(len(into)):
                        into[n] += (line[n] - value) ** 2
