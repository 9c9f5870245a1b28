"""Running a network over the tiles of a photo."""

from typing import NamedTuple

import numpy as np

from maizedet.core.boxes import from_xyxy, to_xyxy
from maizedet.core.letterbox import Letterbox
from maizedet.core.postprocess import select_boxes
from maizedet.core.progress import track
from maizedet.core.rasters import Raster, is_blank, read_tile
from maizedet.core.threads import prefetched
from maizedet.core.windows import TileGrid, Window

from .network import Network, side_by_side
from .seams import SCORE_RATIO, Detections, joined, merge_tiles, owned_by

# While one tile's boxes are sorted, the next is in the network and a third is being read.
TILES_AHEAD = 2
PROGRESS_FROM_TILES = 100
OVERVIEW_SIDE = 2048
LOWEST_PIECE_SCORE = 0.01


class View(NamedTuple):
    """What a network makes of a window. Its ``strangeness`` is over 1 where it is unfamiliar, or None if unknown."""

    detections: Detections
    strangeness: float | None


def view_of(
    network: Network, pixels: np.ndarray, window: Window, side: int, score_thr: float, limit: int | None
) -> View:
    """For ``read_tile``'s pixels. The boxes are in pixels of the photo."""
    info = network.info
    padded = (side, window.height) if window.width >= window.height else (window.width, side)
    letterbox = info.letterbox(padded)
    boxes, scores, *features = network(letterbox.apply(pixels), score_thr)
    found = Detections(*select_boxes(boxes, scores, letterbox, score_thr, info.nms_iou, limit))
    if padded != window[2:]:
        found = found.select((found.boxes[:, 0] < window.width) & (found.boxes[:, 1] < window.height))
        if not info.oriented:
            found.boxes[:] = from_xyxy(to_xyxy(found.boxes).clip(0, window[2:] * 2))
    found.boxes[:, :2] += window[:2]
    summary = info.feature_summary
    return View(found, summary.strangeness(features[0], padded[0] / padded[1]) if summary and features else None)


class Overview:
    """A reduced copy of a photo, put together from its tiles so that it need not be read twice."""

    def __init__(self, grid: TileGrid, img_size: int) -> None:
        longest = max(grid.size)
        self.letterbox = Letterbox(*grid.size, min(OVERVIEW_SIDE, img_size * longest // grid.side) or 1)
        self.pixels, self.tile_scale = np.zeros((*self.letterbox.scaled_size[::-1], 3), np.uint8), img_size / grid.side

    def add(self, window: Window, pixels: np.ndarray) -> None:
        left, top, right, bottom = (round(value * self.letterbox.scale) for value in window.bounds)
        place = self.pixels[top:bottom, left:right]
        if place.size:
            height, width = (max(1, round(side * self.tile_scale)) for side in (window.height, window.width))
            place[:] = Letterbox(right - left, bottom - top, max(place.shape[:2])).resize(pixels[:height, :width])


class Tiled(NamedTuple):
    """A photo's detections, whether most of its tiles are unfamiliar, and a reduced copy of it."""

    detections: Detections
    unfamiliar: bool | None
    overview: np.ndarray


def detect_in_tiles(network: Network, raster: Raster, side: int, score_thr: float, limit: int | None) -> Tiled:
    """Every class of each object that reaches ``score_thr``, or the best ``limit`` of those."""
    grid, img_size = TileGrid(raster.size, side), network.info.img_size
    overview, floor, count = Overview(grid, img_size), _floor(score_thr), len(grid.windows)
    shared, at_once = side_by_side(network, count)

    def look(window: Window) -> tuple[np.ndarray, View | None]:
        pixels = read_tile(raster, window, side, img_size)
        return pixels, None if is_blank(pixels) else view_of(shared, pixels, window, side, floor, limit)

    by_tile, strangeness = [], []
    views = prefetched(look, grid.windows, max(TILES_AHEAD, at_once))
    for tile, (pixels, view) in enumerate(track(views, 'tiles', count) if count >= PROGRESS_FROM_TILES else views):
        overview.add(grid.windows[tile], pixels)
        by_tile.append(owned_by(grid, tile, view.detections) if view else joined([]))
        if view and view.strangeness is not None:
            strangeness.append(view.strangeness)
    whole = joined([])
    if count > 1 and not is_blank(overview.pixels):
        whole = view_of(network, overview.pixels, Window(0, 0, *raster.size), max(raster.size), floor, limit).detections
    merged = merge_tiles(grid, by_tile, whole, network.info)
    unfamiliar = bool(np.median(strangeness) > 1) if strangeness else None
    return Tiled(merged.select(np.flatnonzero(merged.scores >= score_thr)[:limit]), unfamiliar, overview.pixels)


def _floor(score_thr: float) -> float:
    """A piece below the threshold may belong to an object above it. Near mAP's floor, that is not worth the time."""
    return max(score_thr / SCORE_RATIO, min(score_thr, LOWEST_PIECE_SCORE))
