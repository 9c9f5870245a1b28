"""A synthetic drive along a maize row, with every plant's true place. It says nothing about a real field."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from maizedet.core.progress import track
from maizedet.field.camera import Camera, View
from maizedet.labels.dataset import SYNTHETIC_MARKER
from maizedet.runtime.video import video_writer

from .rows import draw_plant, render_soil

CAMERA, SIZE, FPS = Camera(height_m=0.3, tilt_deg=45, focal_px=750), (960, 720), 20
VIDEO, CAMERA_FILE, TRAVEL_LOG, TRUTH = 'drive.mp4', 'camera.yaml', 'travel.csv', 'plants.json'
ROW_ACROSS_M, SPACING_M, MISSING, SHAKE_DEG = 0.1, 0.25, 0.08, 0.5
# The size on the ground of a pixel of the sample's photos, so that soil and plants keep their proportions.
SAMPLE_PIXEL_M = 0.0009


def write_drive(folder: Path, seconds: float = 12, seed: int = 0, fps: float = FPS, speed: float | None = None) -> None:
    """The machine goes at ``speed``, or else at 0.5 to 1.5 m/s with one stop. Its camera is the PGi-YOLO paper's."""
    rng = np.random.default_rng(seed)
    times = np.arange(round(seconds * fps)) / fps
    speeds = (1 + 0.5 * np.sin(times / 2 + rng.uniform(0, 7))) * np.clip(2 * abs(times - seconds / 2) - 1, 0, 1)
    travels = np.concatenate(([0], speeds[:-1].cumsum() / fps)) if speed is None else speed * times
    along = np.arange(0.6, travels[-1] + 0.3, SPACING_M)
    plants = np.column_stack((along, np.full_like(along, ROW_ACROSS_M))) + rng.normal(0, (0.02, 0.015), (len(along), 2))
    plants = plants[rng.random(len(plants)) > MISSING]
    soil = _soil(rng)

    folder.mkdir(parents=True, exist_ok=True)
    with video_writer(folder / VIDEO, fps) as write:
        for travel in track(travels, 'generating frames'):
            tilt, yaw = rng.normal(0, SHAKE_DEG, 2)
            view = replace(CAMERA, tilt_deg=CAMERA.tilt_deg + tilt, yaw_deg=yaw).view(*SIZE)
            write(_frame(view, travel, soil, plants, seed))
    texts = {
        CAMERA_FILE: ''.join(f'{key}: {getattr(CAMERA, key)}\n' for key in ('height_m', 'tilt_deg', 'focal_px')),
        TRAVEL_LOG: 'time_s,distance_m\n' + ''.join(f'{t:.3f},{d:.4f}\n' for t, d in zip(times, travels, strict=True)),
        TRUTH: json.dumps([{'along_m': along, 'across_m': across} for along, across in plants.round(4).tolist()]),
        SYNTHETIC_MARKER: 'This video is generated, not filmed.\n',
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding='utf-8')


def _soil(rng: np.random.Generator) -> np.ndarray:
    """Tiles of one mean colour, so that no seam shows. The whole repeats only after several metres."""
    tiles = [render_soil(rng) for _ in range(24)]
    tiles = [
        (tile * tiles[0].mean(axis=(0, 1)) / tile.mean(axis=(0, 1))).clip(0, 255).astype(np.uint8) for tile in tiles
    ]
    return np.vstack([np.hstack(tiles[start : start + 8]) for start in (0, 8, 16)])


def _frame(view: View, travel: float, soil: np.ndarray, plants: np.ndarray, seed: int) -> np.ndarray:
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * SIZE
    repeat_m = soil.shape[1] * SAMPLE_PIXEL_M  # OpenCV's warp reaches no farther than pixel 32,767
    on_soil = (view.to_ground(corners) + np.array([travel % repeat_m, 1])) / SAMPLE_PIXEL_M
    warp = cv2.getPerspectiveTransform((corners - 0.5).astype(np.float32), on_soil.astype(np.float32))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pixels = cv2.warpPerspective(soil, warp, SIZE, flags=flags, borderMode=cv2.BORDER_WRAP)
    ground = plants - (travel, 0)
    for index in np.flatnonzero((ground[:, 0] > 0) & (ground[:, 0] < 1.2))[::-1]:  # the nearer hides the farther
        root, depth = view.to_pixels(ground[[index]])[0], view.in_camera(ground[[index]])[0, 2]
        draw_plant(pixels, np.random.default_rng([seed, index]), root, SAMPLE_PIXEL_M * view.focal / depth)
    return pixels
