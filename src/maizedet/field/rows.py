"""Sorting plants into rows, which need not run along the travel."""

import numpy as np

# Maize rows are at least 0.35 m apart, and a row's plants stay well within half of that.
ROW_REACH_M = 0.17
# Metres across for each metre along, up to 31 degrees.
SLANTS = np.linspace(-0.6, 0.6, 61)
# Two plants vote for the slants that put them on one line, if they are so far apart along the travel.
NEIGHBOURS, PAIR_DISTANCES_M, SCATTER_M = 24, (0.15, 1.0), 0.03
STRETCH_M, POOLED_STRETCHES = 1.0, 3
# With fewer votes, rows are taken to run along the travel.
LEAST_VOTES = 4


def row_members(places: np.ndarray) -> list[np.ndarray]:
    """The indices of each row's plants, for (N, 2) metres along and across in the order of travel.

    Each plant joins the nearest row, whose line follows its latest plants, as steering drifts. A row ends as it leaves
    the view, so that unseen ground makes no gap.
    """
    members: list[list[int]] = []
    lines: dict[int, float] = {}
    left, right = places[:, 1].min() - ROW_REACH_M, places[:, 1].max() + ROW_REACH_M
    for plant, (across, drift) in enumerate(zip(places[:, 1].tolist(), _drift(places).tolist(), strict=True)):
        lines = {row: line for row, line in lines.items() if left <= line + drift <= right}
        misses = {row: across - drift - line for row, line in lines.items()}
        nearest = min(misses, key=lambda row: abs(misses[row]), default=None)
        if nearest is None or abs(misses[nearest]) > ROW_REACH_M:
            lines[len(members)] = across - drift
            members.append([plant])
        else:
            members[nearest].append(plant)
            lines[nearest] += 0.2 * misses[nearest]
    return [np.array(row) for row in members]


def _drift(places: np.ndarray) -> np.ndarray:
    """How far the rows have moved across by each plant, where the machine drives at an angle to them."""
    along = places[:, 0]
    stretches = np.unique(along // STRETCH_M, return_inverse=True)[1]
    votes = np.zeros((stretches[-1] + 1, len(SLANTS)))
    for step in range(1, min(NEIGHBOURS + 1, len(places))):
        ahead, aside = (places[step:] - places[:-step]).T
        near = (ahead >= PAIR_DISTANCES_M[0]) & (ahead <= PAIR_DISTANCES_M[1])
        misses = aside[near, None] - ahead[near, None] * SLANTS
        np.add.at(votes, stretches[:-step][near], np.exp(-0.5 * (misses / SCATTER_M) ** 2))
    padded = np.pad(votes, ((POOLED_STRETCHES // 2,) * 2, (0, 0)))
    pooled = np.lib.stride_tricks.sliding_window_view(padded, POOLED_STRETCHES, axis=0).sum(axis=2)
    slants = SLANTS[pooled.argmax(axis=1)] * (pooled.max(axis=1) > LEAST_VOTES)
    return np.cumsum(slants[stretches] * np.diff(along, prepend=along[0]))
