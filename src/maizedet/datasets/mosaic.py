"""Mosaic, scale, shift, rotation and flips, with the pixels resampled once."""

from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform

from maizedet.core.boxes import envelopes, from_corners, from_xyxy, to_corners
from maizedet.core.letterbox import PAD_COLOUR
from maizedet.registry import TRANSFORMS

MIN_SIDE, MAX_ASPECT, MIN_VISIBLE = 2.0, 100.0, 0.1


@TRANSFORMS.register_module()
class MosaicWarp(BaseTransform):
    """Lays four photos round a point, or one alone from epoch ``mosaic_until``, and warps them to a square.

    ``scale`` and ``shift`` are the largest changes as fractions, and the flips are probabilities.
    """

    def __init__(
        self,
        scale: float = 0.5,
        shift: float = 0.1,
        degrees: float = 0.0,
        flip_horizontal: float = 0.5,
        flip_vertical: float = 0.0,
        mosaic_until: int | None = None,
    ) -> None:
        self.scale, self.shift, self.degrees, self.mosaic_until = scale, shift, degrees, mosaic_until
        self.flips = flip_horizontal, flip_vertical

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        rng, dataset, size = results['rng'], results['dataset'], results['size']
        if self.mosaic_until is None or results['epoch'] < self.mosaic_until:
            tiles = [results, *(dataset.load(index) for index in rng.integers(len(dataset), size=3).tolist())]
            tiles = [tiles[index] for index in rng.permutation(4)]
            canvas, boxes, meeting_point = _lay_out(tiles)
            focus = meeting_point + rng.uniform(-0.5, 0.5, 2) * dataset.img_size
        else:
            tiles, canvas, boxes = [results], results['img'], results['boxes']
            focus = np.array(canvas.shape[1::-1]) / 2

        zoom = rng.uniform(1 - self.scale, 1 + self.scale) * size / dataset.img_size
        angle = np.radians(rng.uniform(-self.degrees, self.degrees))
        mirror = np.where(rng.random(2) < self.flips, -1, 1)
        linear = zoom * mirror[:, None] * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        offset = size * (0.5 + rng.uniform(-self.shift, self.shift, 2)) - linear @ focus
        # Labels measure from a pixel's corner, and OpenCV from its centre.
        matrix = np.column_stack((linear, offset + linear.sum(axis=1) / 2 - 0.5))
        pixels = cv2.warpAffine(canvas, matrix, (size, size), borderValue=(PAD_COLOUR,) * 3)

        boxes, visible = crop_boxes(to_corners(boxes) @ linear.T + offset, size, results['oriented'])
        labels = np.concatenate([tile['labels'] for tile in tiles])
        sources = [tile['img_path'] for tile in tiles]
        return {**results, 'img': pixels, 'boxes': boxes[visible], 'labels': labels[visible], 'sources': sources}


def _lay_out(tiles: list[dict[str, Any]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The canvas with four tiles touching at one point, their boxes on it, and that point."""
    sizes = np.array([tile['img'].shape[1::-1] for tile in tiles])
    origins = -sizes * [[1, 1], [0, 1], [1, 0], [0, 0]]
    meeting_point = -origins.min(axis=0)
    origins += meeting_point
    width, height = (origins + sizes).max(axis=0)
    canvas = np.full((height, width, 3), PAD_COLOUR, np.uint8)
    for tile, (left, top), (width, height) in zip(tiles, origins, sizes, strict=True):
        canvas[top : top + height, left : left + width] = tile['img']
    boxes = [tile['boxes'] + np.append(origin, (0, 0, 0)) for tile, origin in zip(tiles, origins, strict=True)]
    return canvas, np.concatenate(boxes), meeting_point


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
    short, long = boxes[:, 2:4].min(axis=1), boxes[:, 2:4].max(axis=1)
    return boxes, (short > MIN_SIDE) & (long < MAX_ASPECT * short) & (areas > MIN_VISIBLE * whole[:, 2] * whole[:, 3])


def _visible_part(corners: np.ndarray, box: np.ndarray, size: int) -> tuple[np.ndarray, float]:
    square = np.array([[0, 0], [size, 0], [size, size], [0, size]], np.float32)
    area, outline = cv2.intersectConvexConvex(corners.astype(np.float32), square)
    if area <= 0:
        return box, 0.0
    axes = np.array([[np.cos(box[4]), np.sin(box[4])], [-np.sin(box[4]), np.cos(box[4])]])
    along_axes = outline.reshape(-1, 2) @ axes.T
    low, high = along_axes.min(axis=0), along_axes.max(axis=0)
    return np.concatenate(((low + high) / 2 @ axes, high - low, box[4:])), area
