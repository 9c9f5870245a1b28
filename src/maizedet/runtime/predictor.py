"""From a photo to its result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple, NoReturn

import numpy as np

from maizedet.core.boxes import to_corners
from maizedet.core.errors import UnreadablePhotos, UserError, check_all_read
from maizedet.core.postprocess import Placement, best_class_mask, check_threshold, select_boxes
from maizedet.core.rasters import Picture, Raster
from maizedet.core.results import Result
from maizedet.core.threads import prefetched
from maizedet.core.windows import Size, TileSetting, Window

from .network import Network, side_by_side
from .seams import Detections
from .sources import Frame, Source, frames
from .tile_choice import TileChooser
from .tiles import detect_in_tiles

Outcome = Callable[[], tuple[Result, np.ndarray]]


class Prepared(NamedTuple):
    """A photo that is ready for the network, and the side of its tiles if it has any."""

    name: str
    raster: AbstractContextManager[Raster]
    tile: int | None


def _fail(error: UserError) -> NoReturn:
    raise UnreadablePhotos(str(error))


class Predictor:
    """Runs any network on photos.

    Args:
        network: A checkpoint's or an export's network.
        score_thr: The lowest score that is reported. By default, the model's own.
        all_classes: Reports every class that passes the threshold on an object, as mAP needs, and not only the best.
        max_detections: Keeps only so many of a photo's best detections. By default, all.
        tile: ``auto``, ``off``, or a tile's side in pixels of the photo.
    """

    def __init__(
        self,
        network: Network,
        score_thr: float | None = None,
        all_classes: bool = False,
        max_detections: int | None = None,
        tile: TileSetting = 'auto',
    ) -> None:
        self.network, self.info, self.tiles = network, network.info, TileChooser(network, tile)
        self.all_classes, self.max_detections = all_classes, max_detections
        self.score_thr = self.info.score_thr if score_thr is None else score_thr
        check_threshold(self.score_thr)

    def __call__(self, source: Source) -> list[Result]:
        """One result for each image.

        Args:
            source: A photo, folder, video, BGR array, Pillow image, or series of those.
        """
        results: list[Result] = []
        try:
            results.extend(self.stream(source))
        except UnreadablePhotos as error:
            error.results = results
            raise
        return results

    def stream(self, source: Source) -> Iterator[Result]:
        """The same results one at a time, in constant memory.

        Args:
            source: A photo, folder, video, camera, BGR array, Pillow image, or series of those.
        """
        return (result for result, _, _ in self.run(frames(source)))

    def run(
        self, series: Iterator[Frame] | list[Frame], among: Sequence[Frame] = ()
    ) -> Iterator[tuple[Result, Frame, np.ndarray]]:
        """Each readable frame's result, with the frame and its pixels, which may be reduced.

        Args:
            series: The frames. Those of a list are decoded ahead of the network.
            among: All the photos of the job, which decide the tiles, where ``series`` is only a part of them.
        """
        among = among or (series if isinstance(series, list) else ())
        outcomes: Iterable[tuple[Frame, Outcome]]
        if isinstance(series, list):
            outcomes = zip(series, self.outcomes(series, among), strict=True)
        else:  # a live frame must not wait for the one after it
            outcomes = ((frame, self._decoded(frame, among)) for frame in series)
        failures, total = [], 0
        for frame, outcome in outcomes:
            total += 1
            try:
                result, pixels = outcome()
            except UnreadablePhotos as error:
                failures.append(str(error))
            else:
                yield replace(result, time=frame.time), frame, pixels
        check_all_read(failures, total)

    def outcomes(self, pictures: Sequence[Picture], among: Sequence[Picture]) -> Iterator[Outcome]:
        """For each photo in turn, a function that gives ``detect_prepared``'s answer. Other threads work ahead.

        Args:
            pictures: Frames or labelled photos.
            among: All the photos of the job, which decide the tiles.
        """
        network, at_once = side_by_side(self.network, len(pictures))
        if at_once == 1 or self._has_tiles(pictures[0], among):
            return prefetched(lambda picture: self._decoded(picture, among), pictures)
        shared = copy(self)
        shared.network = network

        def detected(picture: Picture) -> Outcome:
            if self._has_tiles(picture, among):  # it needs every core, and much memory, so it waits for its turn
                return lambda: self._decoded(picture, among)()
            try:
                answer = shared._decoded(picture, among)()
            except UnreadablePhotos as error:
                return partial(_fail, error)
            return lambda: answer

        return prefetched(detected, pictures, at_once)

    def _has_tiles(self, picture: Picture, among: Sequence[Picture]) -> bool:
        with suppress(UserError):  # an unreadable photo is reported in its turn
            return bool(self.tiles.side_for(picture, among))
        return False

    def _decoded(self, picture: Picture, among: Sequence[Picture]) -> Outcome:
        try:
            return partial(self.detect_prepared, self.prepare(picture, among))
        except UserError as error:
            return partial(_fail, error)

    def prepare(self, picture: Picture, among: Sequence[Picture] = ()) -> Prepared:
        """Chooses a photo's tiles and decodes it, which another thread can do ahead of the network.

        Args:
            picture: A frame or a labelled photo.
            among: The photos that come with it, as evidence for the choice.
        """
        tile = self.tiles.side_for(picture, among)
        return Prepared(picture.name, self.tiles.raster(picture, tile), tile)

    def detect_prepared(self, prepared: Prepared) -> tuple[Result, np.ndarray]:
        """The result, and the photo's pixels, which may be reduced.

        Args:
            prepared: From ``prepare``.
        """
        with prepared.raster as raster:
            if not prepared.tile:
                pixels = raster.read(Window(0, 0, *raster.size), self.info.img_size)
                return self.detect(prepared.name, pixels, raster.size), pixels
            tiled = detect_in_tiles(self.network, raster, prepared.tile, self.score_thr, self.max_detections)
        result = self._result(prepared.name, raster.size, tiled.detections, tiled.unfamiliar)
        return replace(result, tile=prepared.tile), tiled.overview

    def detect(self, name: str, pixels: np.ndarray, size: tuple[int, int]) -> Result:
        """The result for one decoded photo, taken whole.

        Args:
            name: What the result calls the photo.
            pixels: (H, W, 3) RGB bytes, which may be a reduced copy of the photo.
            size: The full photo's width and height.
        """
        letterbox = self.info.letterbox(size)
        return self.finish(name, self.network(letterbox.apply(pixels), self.score_thr), letterbox)

    def finish(self, name: str, candidates: tuple[np.ndarray, ...], letterbox: Placement) -> Result:
        """The result for a network's raw output.

        Args:
            name: What the result calls the photo.
            candidates: The network's boxes and class scores, and any pooled features.
            letterbox: How the photo lay on the network's input.
        """
        found = select_boxes(
            candidates[0], candidates[1], letterbox, self.score_thr, self.info.nms_iou, self.max_detections
        )
        size, summary, features = (letterbox.width, letterbox.height), self.info.feature_summary, candidates[2:]
        unfamiliar = summary.is_unfamiliar(features[0], size[0] / size[1]) if summary and features else None
        return self._result(name, size, Detections(*found), unfamiliar)

    def _result(self, name: str, size: Size, found: Detections, unfamiliar: bool | None) -> Result:
        boxes, scores, labels = found if self.all_classes else found.select(best_class_mask(*found))
        return Result(
            name,
            *size,
            [self.info.classes[label] for label in labels],
            scores,
            to_corners(boxes),
            self.info.oriented,
            model_score_thr=self.info.score_thr,
            unfamiliar=unfamiliar,
        )
