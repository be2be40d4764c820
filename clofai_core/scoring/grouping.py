"""Sorts unfamiliar images into groups that look alike to the detector, such as the work of one new generator."""

import numpy as np

MOST_IMAGES = 1000  # that are compared in pairs; time and memory grow with the square
MOST_GROUPS = 8
LEAST_SILHOUETTE = 0.1  # under this, the images are one cloud


def group_by_likeness(features: np.ndarray) -> np.ndarray:
    """A group number for each row of [N, D], from 1 for the largest group.

    Ward's clustering of the standardised features, cut where the silhouette is best.
    """
    if len(features) < 4:
        return np.ones(len(features), int)
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import pdist, squareform

    features = np.nan_to_num(features, posinf=0, neginf=0)
    spread = features.std(0)
    distances = pdist((features - features.mean(0)) / np.where(spread > 0, spread, 1))
    tree, square = linkage(distances, "ward"), squareform(distances)
    cuts = [fcluster(tree, count, "maxclust") - 1 for count in range(2, min(MOST_GROUPS, len(features) // 2) + 1)]
    best = max(cuts, key=lambda groups: silhouette(square, groups))
    if silhouette(square, best) < LEAST_SILHOUETTE:
        return np.ones(len(features), int)
    return np.argsort(np.argsort(-np.bincount(best), kind="stable"))[best] + 1


def silhouette(distances: np.ndarray, groups: np.ndarray) -> float:
    """How much nearer images are to their own group than to the next, from -1 to 1. A lone image counts as 0."""
    members = np.eye(groups.max() + 1)[groups]  # [N, groups]
    sizes, totals = members.sum(0), distances @ members
    if len(sizes) < 2:
        return 0.0
    own = (totals * members).sum(1) / np.maximum(sizes[groups] - 1, 1)
    other = np.where(members, np.inf, totals / sizes).min(1)
    return float(np.where(sizes[groups] > 1, (other - own) / np.maximum(own, other).clip(min=1e-12), 0).mean())
