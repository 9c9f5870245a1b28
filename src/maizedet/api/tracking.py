"""``maizedet track``, ``maizedet grid`` and ``maizedet data drive``."""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from maizedet.core.errors import UserError, counted
from maizedet.core.files import PathLike, append_whole, check_replaceable, claim, write_to_stdout
from maizedet.core.images import is_drawing
from maizedet.core.letterbox import Letterbox
from maizedet.core.progress import log
from maizedet.field.camera import Camera
from maizedet.field.events import EventFile, Plant, is_plant_lines, json_line
from maizedet.field.footage import recording_of
from maizedet.field.pictures import draw_grid, draw_row_map
from maizedet.field.stand import Stand
from maizedet.labels.dataset import SYNTHETIC_MARKER
from maizedet.labels.writing import check_new_folder
from maizedet.reports.drawing import LONG_SIDE, save_drawing
from maizedet.runtime.cameras import is_camera
from maizedet.runtime.sources import frames
from maizedet.synthetic.drive import write_drive

from .plant_stream import PlantStream

# With fewer sightings than this, plants are missed whatever the tracker does.
FEW_SIGHTINGS = 2.5
REVERSED_M = 0.5


def track(
    model: PathLike | None = None,
    source: PathLike | int | Iterable[Any] | None = None,
    *,
    out: PathLike | None = None,
    **options: Any,
) -> Stand:
    """Writes each plant as a JSON line at once, and returns the stand. A run that ends badly is summarised too.

    Args:
        model: A checkpoint, an exported ``.onnx`` file or a zoo name.
        source: A video, a folder of frames, a camera, or a series of timed arrays. A camera runs until Ctrl-C.
        out: The file for the events, to which a later run appends. A row map and a machine's doses go beside it. By
            default, standard output.
        **options: The other arguments of ``PlantStream``.
    """
    origin = options.get('detections') if source is None else source
    recording, events, plants = recording_of(origin), None, []
    with ExitStack() as stack:
        if out:
            stack.enter_context(claim(out, is_plant_lines))
            check_replaceable(_beside(Path(out), 'map.png'), is_drawing)
            events = EventFile(Path(out), recording)
            options['earlier_plants'] = events.last_plant
            if options.get('machine') and not options.get('on_dose'):
                doses, marks = _beside(Path(out), 'doses.jsonl'), {'dry_run': bool(options.get('dry_run'))}
                stack.enter_context(claim(doses, is_plant_lines))
                options['on_dose'] = lambda record: append_whole(doses, json_line({**record, **marks}))
        stream = PlantStream(model, source, **options)
        is_synthetic = bool(recording) and Path(str(origin)).resolve().with_name(SYNTHETIC_MARKER).is_file()
        try:
            with closing(iter(stream)) as confirmed:
                for plant in confirmed:
                    if events:
                        events.add(plant)
                    else:
                        write_to_stdout(json_line(plant.to_dict()))
                    plants.append(plant)
        except KeyboardInterrupt:
            if not is_camera(source):
                raise
            stream.check_complete()
        finally:
            stand = Stand.of([*(events.runs.values() if events else ()), plants], stream.travel_m, stream.unknown)
            if stream.has_started:
                _summarise(stand, plants, events, is_synthetic)
    return stand


def _beside(events: Path, ending: str) -> Path:
    return events.with_name(f'{events.stem}_{ending}')


def _summarise(stand: Stand, plants: list[Plant], events: EventFile | None, is_synthetic: bool) -> None:
    log.info(f'{"synthetic drive: " * is_synthetic}{stand}')
    if not stand.unknown and sum(plant.sightings for plant in plants) <= FEW_SIGHTINGS * len(plants):
        log.warning(
            'plants were seen too few times to be found reliably. Check the model and any camera file; or go slower, '
            'or take more frames a second'
        )
    if (stand.travel_m or 0) < -REVERSED_M:
        log.warning(
            'the ground moved as if in reverse, where no dose is given. If the machine drove forwards, the camera '
            "faces the other way: add 180 to the camera file's yaw_deg"
        )
    if not events:
        return
    if events.run > 1:
        repeats = f', and not {counted(len(events.repeated), "earlier run")} of a repeated recording' * bool(
            events.repeated
        )
        log.info(
            f'run {events.run} added {counted(len(plants), "plant")}. The count takes in the earlier runs{repeats}'
        )
    append_whole(events.path, b'')  # a drive without plants leaves an empty file
    log.info(f'events in {events.path}')
    if stand.travel_m is not None:
        draw_row_map(
            stand, row_map := _beside(events.path, 'map.png'), 'Synthetic drive' if is_synthetic else 'Row map'
        )
        log.info(f'row map in {row_map}')


def show_grid(source: PathLike, *, camera: PathLike, out: PathLike, step: float = 0.1) -> None:
    """Draws a metric grid on the ground of a photo, to check a camera file.

    Args:
        source: A photo, or a video or camera for its first frame.
        camera: The camera file.
        out: The ``.jpg`` file to write.
        step: Metres between the lines.
    """
    if not 0.01 <= step <= 10:
        raise UserError(f'the step is {step:g}; it must be from 0.01 to 10, in metres')
    if Path(out).suffix.lower() not in ('.jpg', '.jpeg'):
        raise UserError(f'{out}: name a .jpg file')
    mounted = Camera.load(Path(camera))
    pixels, size = next(iter(frames(source))).load(LONG_SIDE)
    pixels = Letterbox(*size, min(max(*size, 960), LONG_SIDE)).resize(pixels)
    save_drawing(draw_grid(pixels, mounted.view(*size), step), Path(out))
    log.info(f'a {step:g} m grid, its crossings named as (along, across): {out}')


def make_drive(out: PathLike, *, seconds: float = 12, seed: int = 0) -> None:
    """Generates a synthetic video of a drive along a row, with its camera file, travel log and true plants.

    Args:
        out: A new or empty folder.
        seconds: The video's length.
        seed: Chooses the plants, the soil and the speed.
    """
    if not 2 <= seconds <= 3600 or seed < 0:
        raise UserError('a drive lasts from 2 to 3600 seconds, and needs a seed from 0')
    check_new_folder(Path(out))
    write_drive(Path(out), seconds, seed)
    log.info(f'a synthetic drive of {seconds:g} s written to {out}')
