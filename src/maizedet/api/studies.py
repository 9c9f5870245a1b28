"""``maizedet study``."""

import csv
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from maizedet.checkpoints.resuming import LAST
from maizedet.core.errors import Interrupted
from maizedet.core.files import PathLike, absolute, atomic_write, check_replaceable
from maizedet.core.progress import log
from maizedet.core.results import read_results
from maizedet.engine.hooks.run_folder import RESULTS
from maizedet.hardware import use_threads
from maizedet.labels import LabelledSet, Photo, ReadOptions, read_dataset
from maizedet.labels.splitting import with_splits
from maizedet.labels.writing import check_outside
from maizedet.metrics.held_out import choose_photos
from maizedet.metrics.pairing import pair_results
from maizedet.reports import study_page
from maizedet.reports.comparing import Facts, like_for_like
from maizedet.reports.sheets import check_sheets, save_sheets
from maizedet.reports.study_table import Run, StudyTable
from maizedet.synthetic.built_in import built_in_sample
from maizedet.training.folder import LOG
from maizedet.training.study_records import claim_folder, read_record, study_identity, write_record

from .comparison import method_notes, run_model
from .detector import Detector
from .study_plan import StudyPlan, folder_name
from .training import train

PREDICTIONS, RECORD, REPORT = 'predictions.jsonl', 'finished.json', 'report.html'


def study(
    plan: PathLike,
    data: PathLike | None = None,
    *,
    work_dir: PathLike | None = None,
    seeds: list[int] | None = None,
    cfg_options: dict[str, Any] | None = None,
    read_options: ReadOptions | None = None,
    device: str | None = None,
    threads: int | None = None,
    **settings: Any,
) -> StudyTable:
    """Trains and tests each model with each seed, and writes a report. Run again, it goes on where it stopped.

    Args:
        plan: A study's YAML file, or the name of a shipped one, such as ``pgi_yolo_ablation``.
        data: A folder of labelled photos. By default, a synthetic sample.
        work_dir: The folder for the runs and the report. By default, ``work_dirs/studies/NAME``.
        seeds: The seeds to train with, in place of the study's own.
        cfg_options: Overrides keys of every config.
        read_options: How to read the labels, where the files do not say.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
        **settings: ``epochs``, ``img_size``, ``batch_size`` and ``init``, which win over the study's own.
    """
    loaded = StudyPlan.load(plan)
    options = {**loaded.settings.get('cfg_options', {}), **(cfg_options or {})}
    chosen = replace(
        loaded, seeds=seeds or loaded.seeds, settings={**loaded.settings, **settings, 'cfg_options': options}
    )
    folder = Path(work_dir or Path('work_dirs', 'studies', chosen.name))
    check_replaceable(folder / REPORT, study_page.is_study_page)
    check_sheets(folder / 'table')
    if data is None:
        log.warning('no --data given: studying the generated, synthetic sample of maize rows')
    dataset = with_splits(read_dataset(data or built_in_sample(), read_options))
    check_outside(folder, dataset.folders)
    split, photos = choose_photos(dataset, trained_on={photo.digest for photo in dataset.split('train')})
    # Every config is loaded now, so that a mistake in the last does not wait for hours.
    identities = {name: study_identity(config, chosen.settings, dataset) for name, config in chosen.models.items()}

    for name, identity in identities.items():
        claim_folder(folder / folder_name(name), identity)

    runs: dict[str, list[Run]] = {name: [] for name in chosen.models}
    for seed in chosen.seeds:
        for name, config in chosen.models.items():
            place = folder / folder_name(name) / f'seed{seed}'
            log.info(f'{name}, seed {seed}: {"finished" if (place / RECORD).exists() else "training"}')
            if not (place / RECORD).exists():
                try:
                    best = train(
                        config,
                        data,
                        seed=seed,
                        work_dir=place,
                        resume=(place / LAST).exists() or (place / LOG).exists(),
                        read_options=read_options,
                        device=device,
                        threads=threads,
                        **chosen.settings,
                    )
                except KeyboardInterrupt:
                    raise Interrupted('stopped. The same command goes on from the last finished epoch') from None
                _test(Detector(best, None, device, threads), photos, dataset, place)
            runs[name].append(_finished_run(place, photos, dataset))

    notes = method_notes(split, photos, dataset, {use_threads(threads)})
    if split == 'val':
        notes.append(
            'These photos also chose each checkpoint, as the dataset has no test split, so all figures read high.'
        )
    summary = StudyTable.of(runs, photos, notes)
    save_sheets(summary.rows, summary.notes, folder / 'table')
    study_page.write_page(f'{chosen.name} on {absolute(dataset.root).name}', summary, runs, photos, folder / REPORT)
    log.info(f'report: {folder / REPORT}; tables: {folder / "table"}.md, .csv and .tex')
    return summary


def _test(detector: Detector, photos: list[Photo], dataset: LabelledSet, place: Path) -> None:
    results, facts = run_model(detector, photos, dataset)
    with atomic_write(place / PREDICTIONS) as file:
        file.writelines(result.to_line() for result in results)
    write_record(place / RECORD, asdict(facts))


def _finished_run(place: Path, photos: list[Photo], dataset: LabelledSet) -> Run:
    facts = Facts(**read_record(place / RECORD))
    results = [result for result, _ in pair_results(read_results(place / PREDICTIONS), replace(dataset, photos=photos))]
    with (place / RESULTS).open(encoding='utf-8') as file:
        history = [{key: float(value) for key, value in row.items() if value} for row in csv.DictReader(file)]
    return Run(facts, results, like_for_like(results, photos, dataset.classes, facts), history)
