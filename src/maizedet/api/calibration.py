"""``maizedet calibrate``."""

import re
from pathlib import Path

from maizedet.core.errors import UserError
from maizedet.core.files import PathLike, atomic_write, claim, starts_with
from maizedet.core.progress import log
from maizedet.field.calibration import FACINGS, Calibration, find_chessboard, fit_camera, read_points
from maizedet.field.camera import LIMITS
from maizedet.field.settings import check_range
from maizedet.runtime.sources import frames

HEADING = '# written by maizedet calibrate\n'


def calibrate(
    source: PathLike | int,
    *,
    out: PathLike,
    points: PathLike | None = None,
    chessboard: str | None = None,
    square: float | None = None,
    height: float | None = None,
    facing: str = 'ahead',
) -> Calibration:
    """Writes a camera file from marked points or a chessboard on the ground, and returns it with its error.

    Args:
        source: A photo from the mounted camera, or a video or camera for its first frame.
        out: The camera file to write.
        points: A CSV file of four or more points: ``x`` and ``y`` in pixels, and ``along_m`` and ``across_m``.
        chessboard: The inner corners of a chessboard that lies square to the travel, such as ``9x6``.
        square: The side of the chessboard's squares, in metres.
        height: The lens's height in metres, if it is known.
        facing: For a chessboard, where the top of the picture lies: ``ahead``, ``right``, ``behind`` or ``left``.
    """
    if (points is None) == (chessboard is None) or (chessboard is None) != (square is None):
        raise UserError('calibrate takes --points FILE.csv, or else --chessboard COLUMNSxROWS with --square METRES')
    if facing not in FACINGS:
        raise UserError(f'facing is {facing}; it must be one of {", ".join(FACINGS)}')
    if height is not None:
        check_range('the height', height, *LIMITS['height_m'])
    with claim(out, starts_with(HEADING.encode())):
        pixels, size = next(iter(frames(source))).load()
        if points is not None:
            known = read_points(Path(points), size)
        else:
            side = check_range('the square', square or 0, 0.005, 0.5, 'metres')
            known = find_chessboard(pixels, _inner_corners(chessboard or ''), side, facing)
        calibration = fit_camera(known, size, height)
        notes = ''.join(f'# {line}\n' for line in str(calibration).splitlines()[1:])
        with atomic_write(Path(out)) as file:
            file.write((HEADING + notes + calibration.camera.to_yaml()).encode())
    log.info(str(calibration))
    if points is not None:
        along, across = calibration.position_m
        log.info(f"the lens is over {along:+.3f} m along and {across:+.3f} m across from the points' origin")
    log.info(f'wrote {out}; check it with `maizedet grid`')
    return calibration


def _inner_corners(text: str) -> tuple[int, int]:
    counts = re.fullmatch(r'(\d{1,2})\s*[x,]\s*(\d{1,2})', text.lower())
    if not counts or min(int(counts[1]), int(counts[2])) < 3:
        raise UserError(f'the chessboard is {text}; give its inner corners, from 3 each way, such as 9x6')
    return int(counts[1]), int(counts[2])
