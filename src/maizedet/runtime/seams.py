"""Joining the detections of overlapping tiles, so that each object is reported once and whole."""

from collections import defaultdict
from typing import NamedTuple

import cv2
import numpy as np

from maizedet.core.boxes import envelopes, fit_box, from_xyxy, to_corners, to_le90, to_xyxy
from maizedet.core.iou import intersection_areas, overlapping_pairs
from maizedet.core.windows import TileGrid

from .model_info import ModelInfo

# Two boxes show one object where, within the ground that both tiles see, their IoU is at least this.
AGREEMENT = 0.4
# A box does not stand in for one whose score is more than so many times its own.
SCORE_RATIO = 4
# As shares of a tile's side: how far past its core a tile is believed, and how near to its edge a box is cut.
SLACK, EDGE = 0.04, 0.01
# A box that seems whole but has less than this share of another view's area is itself a piece.
WHOLE_SHARE = 0.7
# What the whole photo shows counts from this share of a tile's side, and replaces the pieces that lie this far in it.
LARGE, INSIDE = 0.8, 0.6
PARALLEL = np.radians(12)


class Detections(NamedTuple):
    """(N, 5) boxes, and their scores and labels."""

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray

    def select(self, which: np.ndarray) -> 'Detections':
        return Detections(self.boxes[which], self.scores[which], self.labels[which])


def joined(parts: list[Detections]) -> Detections:
    nothing = Detections(np.zeros((0, 5)), np.zeros(0), np.zeros(0, int))
    return Detections(*map(np.concatenate, zip(nothing, *parts, strict=True)))


def owned_by(grid: TileGrid, tile: int, detections: Detections) -> Detections:
    """A neighbour sees more of an object whose centre is outside the tile's core."""
    centres, core, slack = detections.boxes[:, :2], grid.cores[tile], SLACK * grid.side
    return detections.select(((centres > core[:2] - slack) & (centres < core[2:] + slack)).all(axis=1))


def is_cut(grid: TileGrid, frames: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Whether each box reaches an edge of its tile, given as ``(x1, y1, x2, y2)``, that is not the photo's."""
    gaps = (to_xyxy(boxes) - frames) * (1, 1, -1, -1)
    return ((gaps < EDGE * grid.side) & (frames != (0, 0, *grid.size))).any(axis=1)


def merge_tiles(grid: TileGrid, by_tile: list[Detections], overview: Detections, info: ModelInfo) -> Detections:
    """One detection for each object, best first.

    Two detections of one tile are never merged, which keeps touching and crossing objects apart.

    Args:
        grid: The tiles.
        by_tile: What each one owns, in pixels of the photo.
        overview: The detections on the whole photo, for objects that are larger than a tile.
        info: The model's, for its kind of box and its threshold.
    """
    views, oriented, certain = joined(by_tile), info.oriented, info.score_thr
    tiles = np.repeat(np.arange(len(by_tile)), [len(part.scores) for part in by_tile])
    frames = np.array([window.bounds for window in grid.windows], float)[tiles]
    cut, kept = is_cut(grid, frames, views.boxes), np.ones(len(tiles), bool)
    is_piece, is_pieced = cut.copy(), np.zeros(len(tiles), bool)
    for members in _objects(_agreeing_pairs(views, tiles, frames), tiles.tolist()):
        first, group, kept[members] = members[0], views.select(np.array(members)), False
        whole = _whole_view(group, cut[members])
        views.boxes[first] = _round_pieces(group.boxes, oriented) if whole is None else whole
        views.scores[first], kept[first] = group.scores.max(), True
        is_piece[first], is_pieced[first] = False, whole is None
    kept[_inside(views, kept & is_piece, views.select(is_pieced), certain)] = (
        False  # corners that matched no other piece
    )

    large = overview.select(overview.boxes[:, 2:4].max(axis=1) > LARGE * grid.side)
    is_sizeable = views.boxes[:, 2:4].max(axis=1) > LARGE * grid.side / 2
    kept[_inside(views, kept & (is_piece | is_pieced | is_sizeable), large, certain)] = False
    merged = joined([views.select(kept), large])
    return merged.select(np.argsort(-merged.scores, kind='stable'))


def _agreeing_pairs(views: Detections, tiles: np.ndarray, frames: np.ndarray) -> list[list[int]]:
    """Pairs of boxes from different tiles that may show one object, the most certain first."""
    bounds = to_xyxy(views.boxes)
    first, second = overlapping_pairs(bounds, bounds)
    weaker, stronger = np.sort(views.scores[np.stack((first, second))], axis=0)
    possible = (tiles[first] < tiles[second]) & (views.labels[first] == views.labels[second])
    possible &= SCORE_RATIO * weaker >= stronger
    first, second, weaker = first[possible], second[possible], weaker[possible]

    low, high = np.maximum(frames[first, :2], frames[second, :2]), np.minimum(frames[first, 2:], frames[second, 2:])
    both_see = from_xyxy(np.hstack((low, np.maximum(low, high))))
    corners = to_corners(views.boxes[first])
    seen = intersection_areas(corners, both_see), intersection_areas(to_corners(views.boxes[second]), both_see)
    shared = np.minimum(intersection_areas(corners, views.boxes[second]), np.minimum(*seen))
    agreement = shared / np.maximum(seen[0] + seen[1] - shared, 1e-9)
    order = np.argsort(-agreement * weaker, kind='stable')
    return np.column_stack((first, second))[order[agreement[order] >= AGREEMENT]].tolist()


def _objects(pairs: list[list[int]], tiles: list[int]) -> list[list[int]]:
    """The groups that these pairs link, each with at most one box from any tile."""
    groups: dict[int, dict[int, int]] = {}
    for pair in pairs:
        smaller, larger = sorted((groups.setdefault(view, {tiles[view]: view}) for view in pair), key=len)
        if smaller.keys().isdisjoint(larger):
            larger.update(smaller)
            groups.update(dict.fromkeys(smaller.values(), larger))
    members = defaultdict(list)
    for view, group in groups.items():
        members[id(group)].append(view)
    return list(members.values())


def _whole_view(views: Detections, cut: np.ndarray) -> np.ndarray | None:
    """The best box that shows all of an object, if there is one."""
    areas = views.boxes[:, 2] * views.boxes[:, 3]
    is_whole = ~cut & (areas >= WHOLE_SHARE * areas[cut].max(initial=0))
    return views.boxes[(views.scores * is_whole).argmax()] if is_whole.any() else None


def _round_pieces(boxes: np.ndarray, oriented: bool) -> np.ndarray:
    """A corner of an object shows neither its angle nor its width, so such a piece can only lengthen the box."""
    corners = to_corners(boxes)
    if not oriented:
        return from_xyxy(envelopes(corners.reshape(1, -1, 2)))[0]
    turns = (boxes[:, 4] - boxes[(boxes[:, 2] * boxes[:, 3]).argmax(), 4]) % (np.pi / 2)
    is_parallel = np.minimum(turns, np.pi / 2 - turns) < PARALLEL
    points = [corners[is_parallel].reshape(-1, 2)]
    origin = points[0][0]  # OpenCV works in float32, so keep its numbers small
    (strip,) = to_corners(to_le90(fit_box(points[0])[None]) * (1, 1, 3, 1, 1)) - origin
    for outline in corners[~is_parallel] - origin:
        area, part = cv2.intersectConvexConvex(outline.astype(np.float32), strip.astype(np.float32))
        points += [part.reshape(-1, 2) + origin] if area > 0 else []
    return to_le90(fit_box(np.concatenate(points))[None])[0]


def _inside(views: Detections, which: np.ndarray, wholes: Detections, certain: float) -> np.ndarray:
    """The indices of those views that lie in one of the larger boxes, of their class.

    That must be as certain as they are, or reach ``certain``, so that no threshold up to that loses both.
    """
    row, column = overlapping_pairs(to_xyxy(views.boxes[which]), to_xyxy(wholes.boxes))
    row = np.flatnonzero(which)[row]
    parts, holders = views.select(row), wholes.select(column)
    same = intersection_areas(to_corners(parts.boxes), holders.boxes) >= INSIDE * parts.boxes[:, 2] * parts.boxes[:, 3]
    return row[same & (parts.labels == holders.labels) & (holders.scores >= np.minimum(parts.scores, certain))]
