"""The metric grid, the annotated frame and the row map."""

from math import ceil
from pathlib import Path

import cv2
import numpy as np

from maizedet.core.errors import counted
from maizedet.core.results import Result
from maizedet.reports.drawing import draw_boxes
from maizedet.reports.figures import figure

from .camera import View
from .stand import Stand
from .tracker import Tracker

YELLOW, WHITE, BLACK = (255, 230, 0), (255, 255, 255), (0, 0, 0)
GRID_LINES, STRIP_M, MOST_STRIPS = 20, 10, 12


def _write(canvas: np.ndarray, text: str, place: np.ndarray) -> None:
    size = max(canvas.shape) / 1600
    for colour, thickness in ((BLACK, 7), (WHITE, 2)):
        origin = int(place[0] + 8 * size), int(place[1] - 8 * size)
        cv2.putText(canvas, text, origin, cv2.FONT_HERSHEY_SIMPLEX, size, colour, ceil(thickness * size), cv2.LINE_AA)


def draw_grid(pixels: np.ndarray, view: View, step: float) -> np.ndarray:
    """Lines ``step`` metres apart on the ground, with every second crossing named as (along, across)."""
    canvas, scale = np.array(pixels, order='C'), pixels.shape[1] / view.width
    ticks, fine = np.arange(-GRID_LINES, GRID_LINES + 1) * step, np.linspace(-1, 1, 2001) * GRID_LINES * step
    for tick in ticks:
        for line in (
            np.column_stack((fine, np.full_like(fine, tick))),
            np.column_stack((np.full_like(fine, tick), fine)),
        ):
            points = (view.to_pixels(line[view.sees(line)]) * scale).round().astype(np.int32)
            thickness = ceil(max(canvas.shape) / (400 if tick == 0 else 1000))
            cv2.polylines(canvas, [points], False, YELLOW, thickness, cv2.LINE_AA)
    crossings = np.stack(np.meshgrid(ticks[::2], ticks[::2]), axis=2).reshape(-1, 2)
    crossings = crossings[view.sees(crossings)]
    roomy = 2 * step / np.linalg.norm(view.ground_per_pixel(crossings), axis=1).max(axis=1) > view.width / 20
    for (along, across), place in zip(crossings[roomy], view.to_pixels(crossings[roomy]) * scale, strict=True):
        cv2.circle(canvas, place.round().astype(int).tolist(), ceil(max(canvas.shape) / 250), WHITE, -1, cv2.LINE_AA)
        _write(canvas, f'{along:.3g}, {across:.3g}', place)
    return canvas


def draw_tracks(pixels: np.ndarray, result: Result, tracker: Tracker, travel_m: float | None) -> np.ndarray:
    """The frame's boxes, and each reported plant's number at its place on the ground."""
    scale = pixels.shape[1] / result.width
    canvas = draw_boxes(pixels, result.corners * scale, result.names, sorted(set(result.names)), result.scores).copy()
    plants = tracker.tracks[tracker.tracks['plant'] > 0]
    ground = plants['place']
    shown = tracker.view.sees(ground)
    for plant, place in zip(plants['plant'][shown], tracker.view.to_pixels(ground[shown]) * scale, strict=True):
        cv2.circle(canvas, place.round().astype(int).tolist(), ceil(max(canvas.shape) / 120), YELLOW, -1, cv2.LINE_AA)
        _write(canvas, str(plant), place)
    distance = '' if travel_m is None else f', {travel_m:z.2f} m'
    _write(canvas, counted(tracker.next_number - 1, 'plant') + distance, np.array([0, canvas.shape[0]]))
    return canvas


def draw_row_map(stand: Stand, path: Path, title: str) -> None:
    """The field from above, with the travel running to the right, cut into strips."""
    places = np.concatenate([row.places for row in stand.rows] + [np.zeros((1, 2))])
    start, end = places[:, 0].min() - 0.1, places[:, 0].max() + 0.1
    strips = min(ceil((end - start) / STRIP_M), MOST_STRIPS)
    edges = np.linspace(start, end, strips + 1)
    with figure(path, strips, 1, (13, 1 + 1.5 * strips)) as panels:
        for panel, low, high in zip(panels, edges, edges[1:], strict=False):
            for row in stand.rows:
                shown = row.places[(row.places[:, 0] >= low) & (row.places[:, 0] <= high)]
                panel.plot(*shown.T, 'o', color='tab:green', markersize=min(6, max(1, 60 / (high - low))))
                gaps = np.array([gap[:2] for gap in row.gaps if gap[1] > low and gap[0] < high]).reshape(-1, 2)
                panel.plot(gaps.T, np.interp(gaps.T, *row.places.T), color='tab:red', linewidth=3, zorder=1)
                for before in np.flatnonzero(~row.joined):
                    panel.plot(*row.places[before : before + 2].T, ':', color='tab:grey', linewidth=3)
            panel.set(xlim=(low, high), ylim=(places[:, 1].max() + 0.2, places[:, 1].min() - 0.2), ylabel='across, m')
            panel.grid(alpha=0.3)
        panels[0].set_title(f'{title}: {stand.count} plants (green), gaps (red) and unknown stretches (dotted)')
        panels[-1].set_xlabel('along the travel, m')
