"""A map of the plots as SVG, coloured by incidence. It has no base map, so it needs no network."""

from collections.abc import Mapping, Sequence
from html import escape
from math import ceil, floor, log10, sqrt

import cv2
import numpy as np
from rich.cells import cell_len

from maizedet.labels.grouping import gathered
from maizedet.labels.plots import Placing, in_metres
from maizedet.metrics.incidence import Estimate, SurveyedPhoto

from .page import colour_key

SIDE, BORDER, LARGEST_TEXT = 1000, 30, 36
# The colours of incidences of 0, 50% and 100%. They darken steadily, so they read in grey and to every eye.
RAMP, NOT_JUDGED = np.array([(255, 250, 220), (250, 160, 70), (190, 30, 45)]), (200, 200, 200)
# A photo so many times as far from its plot's middle as the usual one does not widen the plot's outline.
STRAY_FROM = 3
# The usual plot must span this share of the map, which those of sites far apart do not.
LEAST_SHARE = 0.005
STYLE = """
svg { width: 100%; max-height: 75vh; background: #f4f6f4 }
svg text { text-anchor: middle; pointer-events: none; paint-order: stroke; stroke: #fff; stroke-width: .2em }
svg path { stroke: #444; stroke-width: 2; fill-rule: evenodd; cursor: pointer } path.chosen { stroke-width: 8 }
circle { fill: none; stroke: #0008; pointer-events: none } circle.affected { fill: #000a }
"""
# A plot's `data-fills` has its colour for any class, and then one for each class in the order of the select.
SCRIPT = """
const [plot, shows] = selects, outlines = [...document.querySelectorAll('path[data-fills]')];
function recolour() {
  const isClass = shows.value.startsWith('c');
  document.getElementById('mapped').textContent = isClass ? shows.selectedOptions[0].text : 'any class';
  for (const outline of outlines) {
    outline.setAttribute('fill', outline.dataset.fills.split(' ')[isClass ? shows.selectedIndex : 0]);
    outline.classList.toggle('chosen', outline.id == plot.value);
  }
}
for (const outline of outlines) outline.addEventListener('click', () => {
  plot.value = plot.value == outline.id ? '' : outline.id;
  plot.dispatchEvent(new Event('change'));
});
for (const select of selects) select.addEventListener('change', recolour);
recolour();
"""

Rings = list[np.ndarray]
# Each plot's rings, in metres east and north of an origin. A grid has no origin.
Layout = tuple[dict[str, Rings], np.ndarray | None]


def plot_map(
    placing: Placing,
    photos: Sequence[SurveyedPhoto],
    photo_tags: Sequence[list[str]],
    incidences: Mapping[str, list[Estimate | None]],
) -> str:
    """``incidences`` has, by plot, that of any class and then that of each class."""
    located = [(photo, tags) for photo, tags in zip(photos, photo_tags, strict=True) if photo.position]
    outlines, origin = _on_the_ground(placing, [photo for photo, _ in located]) or _in_a_grid(placing.names)
    corners = np.vstack([ring for rings in outlines.values() for ring in rings])
    (west, south), (east, north) = corners.min(axis=0), corners.max(axis=0)
    scale = SIDE / max(east - west, north - south, 1e-3)
    width, height = max((east - west) * scale, SIDE / 3) + 2 * BORDER, (north - south) * scale + 2 * BORDER

    def on_map(metres: np.ndarray) -> np.ndarray:
        return ((metres - (west, north)) * (scale, -scale) + BORDER).round(1)

    shapes = [
        _plot(f'p{position}', name, [on_map(ring) for ring in outlines[name]], incidences[name])
        for position, name in enumerate(placing.names)
    ]
    parts = [outline for outline, _ in shapes]
    if origin is None:
        caption = 'The plots are in the order of their names, as their positions are missing, mixed or too far apart.'
    else:
        radius = np.clip(150 / sqrt(len(located) + 1), 2, 6)
        for photo, tags in located:
            x, y = on_map(in_metres(np.array(photo.position), origin))
            filled = ' class="affected"' * bool(photo.status == 'judged' and photo.objects)
            parts.append(f'<circle cx="{x}" cy="{y}" r="{radius:.1f}" data-tags="{" ".join(tags)}"{filled}/>')
        parts.append(_scale_bar(scale, height))
        height += 2 * BORDER
        caption = 'North is up. Each dot is a photo, filled where it was judged and has a detection.'
        caption += " The outlines enclose each plot's photos." * (not placing.polygons)
    key = ' '.join(colour_key(_colour(share), f'{share:.0%}') for share in (0, 0.25, 0.5, 0.75, 1))
    return (
        f'<p>Incidence of <b id="mapped">any class</b>: {key} {colour_key(NOT_JUDGED, "no photo judged")}</p>'
        f'<svg viewBox="0 0 {width:.0f} {height:.0f}" role="img" aria-label="map of the plots">'
        f'{"".join([*parts, *(label for _, label in shapes)])}</svg><p>{caption} Choose a plot to filter the page.</p>'
    )


def _on_the_ground(placing: Placing, located: list[SurveyedPhoto]) -> Layout | None:
    """None where a plot has no position, or the plots would hide each other or be too small to see."""
    if placing.polygons:
        rings = {name: [ring for polygon in parts for ring in polygon] for name, parts in placing.polygons.items()}
        origin = rings[placing.names[0]][0][0]
        outlines = {name: [in_metres(ring, origin) for ring in own] for name, own in rings.items()}
    else:
        positions = gathered((photo.plot for photo in located), (photo.position for photo in located))
        if not all(name in positions for name in placing.names):
            return None
        origin = np.array(positions[placing.names[0]][0])
        outlines = {name: [_hull(in_metres(np.array(positions[name]), origin))] for name in placing.names}
        hulls = [hull.astype(np.float32) for (hull,) in outlines.values()]
        middles = [hull.mean(axis=0).tolist() for hull in hulls]
        if any(sum(cv2.pointPolygonTest(hull, middle, False) > 0 for middle in middles) > 1 for hull in hulls):
            return None  # as where leaves were brought to one table
    first_rings = [own[0] for own in outlines.values()]
    usual_size = np.median([np.ptp(ring, axis=0).max() for ring in first_rings])
    return (outlines, origin) if usual_size >= LEAST_SHARE * np.ptp(np.vstack(first_rings), axis=0).max() else None


def _in_a_grid(names: list[str]) -> Layout:
    columns, tile = ceil(sqrt(len(names) / 1.5)), np.array([(0, 0), (1.9, 0), (1.9, 0.9), (0, 0.9)])
    places = [(2 * (position % columns), -(position // columns)) for position in range(len(names))]
    return {name: [tile + place] for name, place in zip(names, places, strict=True)}, None


def _hull(points: np.ndarray) -> np.ndarray:
    """The convex hull of a plot's photos, a metre or more out from them."""
    distances = np.hypot(*(points - np.median(points, axis=0)).T)
    usual = float(np.median(distances))
    square = max(1, usual / 4) * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    widened = points[distances <= STRAY_FROM * usual, None] + square
    return cv2.convexHull(widened.reshape(-1, 2).astype(np.float32))[:, 0].astype(float)


def _colour(share: float) -> tuple[int, ...]:
    return tuple(round(np.interp(share, (0, 0.5, 1), channel)) for channel in RAMP.T)


def _plot(tag: str, name: str, rings: Rings, incidences: list[Estimate | None]) -> tuple[str, str]:
    """Its outline, and its name at a size that fits."""
    fills = [f'#{bytes(_colour(one.value) if one else NOT_JUDGED).hex()}' for one in incidences]
    path = ''.join(f'M{" ".join(f"{x},{y}" for x, y in ring.tolist())}Z' for ring in rings)
    low, high = rings[0].min(axis=0), rings[0].max(axis=0)
    (x, y), (width, height), text = (low + high) / 2, high - low, name if len(name) <= 16 else f'\u2026{name[-15:]}'
    size = min(LARGEST_TEXT, 0.6 * height, 0.9 * width / (0.6 * cell_len(text)))
    return (
        f'<path id="{tag}" d="{path}" fill="{fills[0]}" data-fills="{" ".join(fills)}">'
        f'<title>{escape(name)}</title></path>',
        f'<text x="{x:.1f}" y="{y + size / 3:.1f}" font-size="{size:.1f}">{escape(text)}</text>',
    )


def _scale_bar(scale: float, top: float) -> str:
    metres = 10.0 ** floor(log10(SIDE / 3 / scale))
    return (
        f'<rect x="{BORDER}" y="{top:.0f}" width="{metres * scale:.1f}" height="6"/><text font-size="{BORDER}" '
        f'x="{BORDER}" y="{top + 1.3 * BORDER:.0f}" style="text-anchor: start">{metres:g} m</text>'
    )
