"""Counting how often each meaning of a reference meets each meaning of a mask."""

from collections.abc import Sequence

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.compiling import kernel
from cloudmask_core.masks.groupings import FLAG

AGREED_CLEAR, AGREED_FLAGGED, MISSED, FALSE_ALARM, MISSED_BY_SOME, FALSE_IN_SOME = range(6)
NO_VERDICT = 255


@kernel
def tally(reference: Array, mask: Array) -> Array:
    """Return counts (256, 256) for two rows of bytes."""
    # Neighbours mostly fall in one cell; separate tables keep each add from waiting on the last.
    counts = np.zeros((4, 65_536 + 16), np.uint32)
    for i in range(len(reference)):
        counts[i & 3, np.uint64(reference[i]) << np.uint64(8) | np.uint64(mask[i])] += 1
    return (counts[0] + counts[1] + counts[2] + counts[3])[:65_536].reshape(256, 256)


def confusion(counts: Array, classes: Sequence[int]) -> Array:
    """Merge a tally into these sets of classes."""
    members = (np.arange(256)[:, None] & np.array(classes) > 0).astype(np.int64)
    return np.asarray(members.T @ counts @ members)


def binary_confusion(counts: Array) -> Array:
    """Merge a tally into not flagged and flagged."""
    return np.asarray(counts.reshape(128, 2, 128, 2).sum(axis=(0, 2)))


def verdicts(reference: Array, masks: Sequence[Array]) -> Array:
    """Say of each pixel whether the masks agree with the reference."""
    out = np.empty_like(reference)
    _verdicts(reference, np.stack(masks), out)
    return out


@kernel
def _verdicts(reference: Array, masks: Array, out: Array) -> None:
    wrong = np.empty(reference.shape[1], np.uint8)
    for y, said in enumerate(reference):
        wrong[:] = 0
        for mask in masks:
            for x in range(len(said)):
                wrong[x] += (mask[y, x] ^ said[x]) & FLAG
        for x in range(len(said)):
            first = MISSED if wrong[x] == len(masks) else MISSED_BY_SOME
            verdict = first + 1 - (said[x] & FLAG) if wrong[x] else said[x] & FLAG
            out[y, x] = verdict if said[x] else NO_VERDICT
