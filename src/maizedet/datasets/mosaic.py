"""Mosaic, scale, shift, rotation and flips, with the pixels resampled once."""

from collections.abc import Sized
from typing import NamedTuple

import cv2
import numpy as np
import torch
from mmdet.structures.bbox import get_box_tensor

from maizedet.core.boxes import envelopes, from_corners, from_xyxy, to_corners
from maizedet.core.letterbox import PAD_COLOUR, Letterbox
from maizedet.labels.sizes import MIN_BOX_PIXELS
from maizedet.registry import TRANSFORMS

from .base_transform import PureTransform, Results, is_oriented, to_array, to_bboxes

MIN_VISIBLE = 0.1
OFF_EPOCHS, OFF_SHARE = 10, 0.2
# Each tile's corner in its own widths and heights, so that four of them meet at (0, 0).
QUADRANTS = np.array([[-1, -1], [0, -1], [-1, 0], [0, 0]])
UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])

# An image, and the linear part and offset of the map that takes the tiles to it.
Warp = tuple[np.ndarray, np.ndarray, np.ndarray]


class Tile(NamedTuple):
    """A photo, and where its top left corner lies."""

    pixels: np.ndarray
    left: int
    top: int


@TRANSFORMS.register_module()
class MosaicWarp(PureTransform):
    """Lays four photos round a point, and warps them to a square.

    MMDetection's ``Mosaic``, ``RandomAffine`` and ``RandomFlip`` resample the pixels several times, and keep or drop an
    oriented box by its centre, which leaves visible objects unlabelled. This clips each box to what is visible.

    Args:
        scale: The largest change of size, as a fraction.
        shift: The largest shift, as a fraction of the side.
        degrees: The largest rotation.
        flip_horizontal: Its probability.
        flip_vertical: Its probability.
        mosaic_off_epochs: In so many last epochs, one photo is warped alone. By default 10, or a fifth of a short run.
        img_size: The square's side, in another library's dataset. Ours gives its own.
    """

    def __init__(
        self,
        scale: float = 0.5,
        shift: float = 0.1,
        degrees: float = 0.0,
        flip_horizontal: float = 0.5,
        flip_vertical: float = 0.0,
        mosaic_off_epochs: int | None = None,
        img_size: int | None = None,
    ) -> None:
        self.scale, self.shift, self.degrees, self.flips = scale, shift, degrees, (flip_horizontal, flip_vertical)
        self.mosaic_off_epochs, self.img_size = mosaic_off_epochs, img_size

    def get_indexes(self, dataset: Sized, results: Results | None = None) -> list[int]:
        """The other photos, which the dataset then puts in ``mix_results``, as ``MultiImageMixDataset`` does."""
        if results and 'epoch' in results:
            epochs, off = results['max_epochs'], self.mosaic_off_epochs
            if epochs - results['epoch'] <= (min(OFF_EPOCHS, int(epochs * OFF_SHARE)) if off is None else off):
                return []
        return self.rng(results or {}).integers(len(dataset), size=3).tolist()

    def transform(self, results: Results) -> Results:
        if not (img_size := self.img_size or results.get('img_size')):
            raise ValueError('outside a PhotoDataset, MosaicWarp needs its img_size')
        rng, size, photos = self.rng(results), round(img_size * results.get('batch_scale', 1)), [results]
        if results.get('mix_results'):
            photos = [[results, *results['mix_results']][index] for index in rng.permutation(4)]
        tiles, boxes = _lay_out(photos, img_size)
        is_mosaic = len(tiles) > 1
        focus = rng.uniform(-0.5, 0.5, 2) * img_size if is_mosaic else np.array(tiles[0].pixels.shape[1::-1]) / 2

        zoom = rng.uniform(1 - self.scale, 1 + self.scale) * size / img_size
        angle = np.radians(rng.uniform(-self.degrees, self.degrees))
        mirror = np.where(rng.random(2) < self.flips, -1, 1)
        linear = zoom * mirror[:, None] * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        offset = size * (0.5 + rng.uniform(-self.shift, self.shift, 2)) - linear @ focus
        pixels, linear, offset = (_warped if angle else _resized)(tiles, linear, offset, size)

        oriented = is_oriented(results['gt_bboxes'])
        boxes, visible = crop_boxes(to_corners(boxes) @ linear.T + offset, size, oriented)
        warped = {'img': pixels, 'img_shape': (size, size), 'gt_bboxes': to_bboxes(boxes[visible], oriented)}
        for key in ('gt_bboxes_labels', 'gt_ignore_flags'):
            warped[key] = np.concatenate([photo[key] for photo in photos])[visible]
        return {**results, **warped, 'sources': [name for photo in photos for name in photo.get('sources', ())]}


def _lay_out(photos: list[Results], img_size: int) -> tuple[list[Tile], np.ndarray]:
    """Each with its long side at ``img_size``, as our dataset's already are, and all their boxes."""
    letterboxes = [Letterbox(photo['img'].shape[1], photo['img'].shape[0], img_size) for photo in photos]
    corners = np.array([letterbox.scaled_size for letterbox in letterboxes]) * QUADRANTS[-len(photos) :]
    tiles = [
        Tile(letterbox.resize(photo['img']), *corner)
        for photo, letterbox, corner in zip(photos, letterboxes, corners.tolist(), strict=True)
    ]
    separate = [photo['gt_bboxes'] for photo in photos]
    boxes = to_array(
        torch.cat([torch.as_tensor(one) if isinstance(one, np.ndarray) else get_box_tensor(one) for one in separate])
    )
    owners = np.repeat(np.arange(len(photos)), [len(one) for one in separate])
    boxes[:, :4] *= np.array([letterbox.scale for letterbox in letterboxes])[owners, None]
    boxes[:, :2] += corners[owners]
    return tiles, boxes


def _window(tiles: list[Tile], corner: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The tiles as one image, but only from this top left corner and of this width and height."""
    (left, top), (width, height) = corner.tolist(), size.tolist()
    window = np.full((height, width, 3), PAD_COLOUR, np.uint8)
    for pixels, x, y in ((tile.pixels, tile.left - left, tile.top - top) for tile in tiles):
        shown = pixels[max(0, -y) : max(0, height - y), max(0, -x) : max(0, width - x)]
        window[max(0, y) : max(0, y) + shown.shape[0], max(0, x) : max(0, x) + shown.shape[1]] = shown
    return window


def _sources(linear: np.ndarray, offset: np.ndarray, size: int) -> np.ndarray:
    """Where the square's corners lie on the tiles."""
    return (size * UNIT_SQUARE - offset) @ np.linalg.inv(linear).T


def _warped(tiles: list[Tile], linear: np.ndarray, offset: np.ndarray, size: int) -> Warp:
    sources = _sources(linear, offset, size)
    low, high = np.floor(sources.min(axis=0)).astype(int) - 1, np.ceil(sources.max(axis=0)).astype(int) + 1
    # Labels measure from a pixel's corner, and OpenCV from its centre.
    matrix = np.column_stack((linear, offset + linear @ (low + 0.5) - 0.5))
    pixels = cv2.warpAffine(_window(tiles, low, high - low), matrix, (size, size), borderValue=(PAD_COLOUR,) * 3)
    return pixels, linear, offset


def _resized(tiles: list[Tile], linear: np.ndarray, offset: np.ndarray, size: int) -> Warp:
    """Without rotation, a window of whole pixels can be resized, in a third of the time. The map is rounded to it."""
    mirror, side = np.sign(linear.diagonal()), max(1, round(size / abs(linear[0, 0])))
    corner = _sources(linear, offset, size).min(axis=0).round().astype(int)
    pixels = cv2.resize(_window(tiles, corner, np.array([side, side])), (size, size))
    for flip_code in np.array([1, 0])[mirror < 0].tolist():
        cv2.flip(pixels, flip_code, dst=pixels)
    linear = np.diag(mirror * size / side)
    return pixels, linear, size * (mirror < 0) - linear @ corner


def crop_boxes(corners: np.ndarray, size: int, oriented: bool) -> tuple[np.ndarray, np.ndarray]:
    """Boxes shrunk to their part inside the square, keeping their angle, and which of them are worth learning."""
    bounds = envelopes(corners)
    whole = from_corners(corners) if oriented else from_xyxy(bounds)
    boxes = from_xyxy(bounds.clip(0, size))
    areas = boxes[:, 2] * boxes[:, 3]
    if oriented:
        cut = (areas > 0) & ((bounds < 0) | (bounds > size)).any(axis=1)
        boxes, areas = whole.copy(), whole[:, 2] * whole[:, 3] * (areas > 0)
        for index in np.flatnonzero(cut):
            boxes[index], areas[index] = _visible_part(corners[index], whole[index], size)
    return boxes, (boxes[:, 2:4].min(axis=1) >= MIN_BOX_PIXELS) & (areas > MIN_VISIBLE * whole[:, 2] * whole[:, 3])


def _visible_part(corners: np.ndarray, box: np.ndarray, size: int) -> tuple[np.ndarray, float]:
    square = np.array([[0, 0], [size, 0], [size, size], [0, size]], np.float32)
    area, outline = cv2.intersectConvexConvex(corners.astype(np.float32), square)
    if area <= 0:
        return box, 0.0
    axes = np.array([[np.cos(box[4]), np.sin(box[4])], [-np.sin(box[4]), np.cos(box[4])]])
    along_axes = outline.reshape(-1, 2) @ axes.T
    low, high = along_axes.min(axis=0), along_axes.max(axis=0)
    return np.concatenate(((low + high) / 2 @ axes, high - low, box[4:])), area
