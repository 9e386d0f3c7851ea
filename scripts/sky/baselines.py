"""The paper's other methods. Each takes training examples and test values, and gives classes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from cloudmask_core.arrays import Array
from cloudmask_core.sky.examples import Examples

PATCHES, WORDS = 400, 300  # of a photo, where the paper takes all; and for each class
ROUNDS = 50


def patches(pixels: Array) -> Array:
    """Return some 9 x 9 patches of a photo, normalised by Weber's law, as one row."""
    grey = np.asarray(Image.fromarray(pixels).convert("L"), np.float32) / 255
    found = sliding_window_view(grey, (9, 9))[::11, ::11].reshape(-1, 81)[:PATCHES]
    found = found - found.mean(axis=1, keepdims=True)
    length = np.linalg.norm(found, axis=1, keepdims=True) + 1e-9
    row: Array = (found * np.log1p(length / 0.03) / length).ravel()
    return row


def bag_of_words(train: Examples, test: Array) -> Array:
    """Learn words for each class, and classify their histograms with the paper's SVM."""
    means = MiniBatchKMeans(WORDS, init="random", n_init=1, max_iter=3, random_state=0)
    by_class = (train.values[train.labels == c].reshape(-1, 81) for c in np.unique(train.labels))
    words = np.vstack([means.fit(each).cluster_centers_ for each in by_class])

    def histograms(values: Array) -> Array:
        nearest = pairwise_distances_argmin(values.reshape(-1, 81), words).reshape(len(values), -1)
        return np.array([np.bincount(row, minlength=len(words)) for row in nearest]) / PATCHES

    svm = SVC(C=200, gamma=2).fit(histograms(train.values), train.labels)
    return np.asarray(svm.predict(histograms(test)))


def boost(train: Examples, test: Array, smote: bool) -> Array:
    """Boost trees (SAMME) on classes evened out each round: by SMOTE, or else by undersampling."""
    x, y, rng = train.values, train.labels, np.random.default_rng(0)
    members = [np.flatnonzero(y == c) for c in range(y.max() + 1)]
    near = [m[NearestNeighbors(n_neighbors=5).fit(x[m]).kneighbors()[1]] for m in members]
    sizes, weights = list(map(len, members)), np.full(len(y), 1 / len(y))
    votes = np.zeros((len(test), len(members)))
    for seed in range(ROUNDS):
        if smote:
            picks = [rng.integers(size, size=max(sizes) - size) for size in sizes]
            a = np.concatenate([m[p] for m, p in zip(members, picks, strict=True)])
            b = np.concatenate([n[p, seed % 5] for n, p in zip(near, picks, strict=True)])
            rows = np.r_[np.arange(len(y)), a]
            values = np.vstack([x, x[a] + rng.random((len(a), 1)) * (x[b] - x[a])])
        else:
            rows = np.concatenate([rng.choice(m, min(sizes), replace=False) for m in members])
            values = x[rows]
        tree = DecisionTreeClassifier(max_depth=6, max_features="sqrt", random_state=seed)
        wrong = tree.fit(values, y[rows], weights[rows]).predict(x) != y
        error = max(weights[wrong].sum(), 1e-6)
        say = max(np.log((1 - error) / error * (len(members) - 1)), 0)
        votes[np.arange(len(test)), tree.predict(test)] += say
        weights *= np.exp(say * wrong)
        weights /= weights.sum()
    return np.asarray(votes.argmax(axis=1))
