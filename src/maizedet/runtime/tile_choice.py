"""Choosing the tiles for photos of each size.

A photo far larger than the training photos shows either more ground, which calls for tiles, or the same scene in more
pixels, which does not. The model is tried at both scales and at those between, and the evidence decides.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from itertools import islice
from math import log2
from threading import Lock

import numpy as np

from maizedet.core.errors import UserError, counted
from maizedet.core.georeference import metres_per_pixel
from maizedet.core.progress import log
from maizedet.core.rasters import Decoded, Picture, Raster, scattered_tiles
from maizedet.core.sampling import evenly_spread
from maizedet.core.windows import Size, TileGrid, TileSetting, aligned, tile_setting

from .network import Network
from .seams import is_cut
from .tiles import view_of
from .working_scale import WorkingScale

# Augmentation covers a change of scale up to this factor.
SIMILAR = 1.5
# A model that knows no working scale warns of photos this many times as long as its input.
FAR_LARGER = 3
# No camera has more pixels, so a larger photo is a mosaic. Its objects may be so many times their size in training.
LARGEST_CAMERA, MOST_ENLARGED = 210_000_000, 4
TRIED_PHOTOS, TRIED_TILES, TRIED_SCORE = 3, 12, 0.1
# A trial's merit is its boxes' confidence, diluted by so much score for each view and less a share of its
# strangeness. The two plain explanations get a head start over the scales between them.
DILUTION, STRANGENESS_WEIGHT, HEAD_START = 0.25, 0.25, 0.1
# Where whole photos are familiar and give this confidence, nothing else is tried.
CONVINCING = 0.5


@dataclass
class Trial:
    """The scores of the boxes that no tile's edge cuts, and the strangeness of each view that has one."""

    scores: list[float] = field(default_factory=list)
    strangeness: list[float] = field(default_factory=list)
    views: int = 0

    @property
    def confidence(self) -> float:
        """The scores' mean weighted by themselves, so that a few sure boxes beat many doubtful ones."""
        return float(np.square(self.scores).sum() / (sum(self.scores) + DILUTION * max(1, self.views)))

    @property
    def merit(self) -> float:
        return self.confidence - STRANGENESS_WEIGHT * float(np.median(self.strangeness or [0]))

    @property
    def is_convincing(self) -> bool:
        return self.confidence >= CONVINCING and max(self.strangeness, default=np.inf) <= 1


class TileChooser:
    """Decides once for each size of photo, and says what it chose.

    Args:
        network: The one that will see the tiles.
        setting: ``auto``, ``off``, or a side in pixels of the photo.
    """

    def __init__(self, network: Network, setting: TileSetting = 'auto') -> None:
        self.network, self.setting = network, tile_setting(setting)
        self._chosen: dict[tuple[Size, float | None], int | None] = {}
        self._last_tried: tuple[Picture, float, Raster] | None = None
        self._has_warned, self._lock = False, Lock()

    def side_for(self, picture: Picture, among: Sequence[Picture] = ()) -> int | None:
        """A tile's side, or None to take the photo whole. Others of its size ``among`` these add to the evidence."""
        with self._lock:  # or two threads would both decide, and both say so
            return self._side_for(picture, among)

    def raster(self, picture: Picture, side: int | None) -> AbstractContextManager[Raster]:
        """The photo, for tiles of this side. One that was just decoded so for the choice is not decoded again."""
        scale = self.network.info.img_size / (side or max(picture.size))
        if (tried := self._last_tried) and tried[0] is picture:
            self._last_tried = None
            if tried[1] == scale:
                return nullcontext(tried[2])
        return picture.raster(scale)

    def _side_for(self, picture: Picture, among: Sequence[Picture]) -> int | None:
        info, size = self.network.info, picture.size
        if self.setting != 'auto':
            return self.setting if isinstance(self.setting, int) and max(size) > self.setting else None
        if not (working := info.working_scale):
            self._warn_if_far_larger(size)
            return None
        if not working.tiled and max(size) <= SIMILAR * working.long_sides[1]:
            return None
        key = size, metres_per_pixel(picture.path)
        if key not in self._chosen:
            side, reason = self._choose(picture, among, working, key[1])
            self._chosen[key] = None if side == max(size) else side
            count = counted(len(TileGrid(size, side).windows), 'tile')
            choice = 'whole' if side == max(size) else f'in {count} of {side} pixels'
            log.info(f'photos of {size[0]} x {size[1]} are taken {choice}, {reason}; --tile overrides that')
        return self._chosen[key]

    def _warn_if_far_larger(self, size: Size) -> None:
        img_size = self.network.info.img_size
        if max(size) >= FAR_LARGER * img_size and not self._has_warned:
            self._has_warned = True
            log.warning(
                f'a photo of {size[0]} x {size[1]} is shrunk whole to {img_size} pixels, as this model does not know '
                'its working scale. If it shows more ground than the training photos did, small objects are lost: '
                "give --tile with those photos' long side"
            )

    def _choose(
        self, picture: Picture, among: Sequence[Picture], working: WorkingScale, resolution: float | None
    ) -> tuple[int, str]:
        size, as_trained = picture.size, aligned(self.network.info.img_size / working.scale)
        if resolution and working.metres_per_pixel:
            side = aligned(as_trained * working.metres_per_pixel / resolution)
            return side, f'by their resolution of {100 * resolution:.3g} cm a pixel'
        if working.long_sides[0] / SIMILAR <= max(size) <= working.long_sides[1] * SIMILAR:
            return as_trained, 'as in training'

        same_scene = aligned(as_trained * max(size) / max(working.photo_size)) if working.tiled else max(size)
        if is_mosaic := bool(resolution) or size[0] * size[1] > LARGEST_CAMERA:
            same_scene = min(same_scene, MOST_ENLARGED * as_trained)
        steps = max(1, round(abs(log2(same_scene / as_trained))))
        sides = [same_scene, *map(aligned, np.geomspace(same_scene, as_trained, steps + 1)[1:])]
        plain = {as_trained} if is_mosaic else {as_trained, same_scene}
        pictures = evenly_spread([other for other in among if _has_size(other, size)] or [picture], TRIED_PHOTOS)
        if same_scene == max(size) and self._trials(pictures, [same_scene])[same_scene].is_convincing:
            return same_scene, 'as the model knows them so'
        trials = self._trials(pictures, sides)
        best = max(sides, key=lambda side: trials[side].merit + HEAD_START * (side in plain))
        if max(trials[best].scores, default=0) < self.network.info.score_thr:
            return best, 'which is uncertain, as the model found no object in a sample of them'
        return best, f'as the model does best so, of the {len(sides)} scales tried'

    def _trials(self, pictures: list[Picture], sides: list[int]) -> dict[int, Trial]:
        trials = {side: Trial() for side in sides}
        scale = self.network.info.img_size / min(sides)
        for picture in reversed(pictures):  # the first is needed next
            self._last_tried = None
            with suppress(UserError), picture.raster(scale) as raster:  # a damaged one is reported in its turn
                if isinstance(raster, Decoded):
                    self._last_tried = picture, scale, raster
                for side, trial in trials.items():
                    self._add_views(trial, raster, side, TRIED_TILES // len(pictures))
        return trials

    def _add_views(self, trial: Trial, raster: Raster, side: int, count: int) -> None:
        grid = TileGrid(raster.size, side)
        for window, pixels in islice(scattered_tiles(raster, grid, self.network.info.img_size), count):
            found, strangeness = view_of(self.network, pixels, window, side, TRIED_SCORE, None)
            trial.scores += found.scores[~is_cut(grid, np.array(window.bounds), found.boxes)].tolist()
            trial.strangeness += [] if strangeness is None else [strangeness]
            trial.views += 1


def _has_size(picture: Picture, size: Size) -> bool:
    try:
        return picture.size == size
    except UserError:
        return False
