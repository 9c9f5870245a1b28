"""``maizedet study``."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from maizedet.core.errors import UserError
from maizedet.core.files import PathLike, absolute, check_replaceable, starts_with
from maizedet.core.progress import log
from maizedet.hardware import use_threads
from maizedet.labels import LabelledSet, ReadOptions, read_dataset
from maizedet.labels.dataset import SPLITS
from maizedet.labels.folds import Fold, make_folds
from maizedet.labels.splitting import plan_splits, with_splits
from maizedet.labels.writing import check_outside
from maizedet.metrics.held_out import choose_photos
from maizedet.reports import study_page
from maizedet.reports.sheets import check_sheets, save_sheets
from maizedet.reports.study_table import Run, StudyTable
from maizedet.synthetic.built_in import built_in_sample
from maizedet.training.study_records import claim_folder, folds_digest, stored_digests, study_identity, write_record

from .comparison import method_notes
from .study_plan import StudyPlan, folder_name
from .study_runs import Trainer, finished_run, is_finished

REPORT, FOLDS = 'report.html', 'folds.json'


def study(
    plan: PathLike,
    data: PathLike | None = None,
    *,
    work_dir: PathLike | None = None,
    seeds: list[int] | None = None,
    folds: int | None = None,
    group_by: str | None = None,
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
        folds: Cross-validates on all photos with so many folds, in place of the dataset's own splits.
        group_by: With ``folds``: ``folder``, ``video`` (the default) or a regular expression. Photos that share a
            folder, a video or burst, or the part of their path that matches, stay in one fold.
        cfg_options: Overrides keys of every config.
        read_options: How to read the labels, where the files do not say.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
        **settings: ``epochs``, ``img_size``, ``batch_size`` and ``init``, which win over the study's own.
    """
    if group_by and folds is None:
        raise UserError('--group-by says what stays in one fold, so it needs --folds')
    loaded = StudyPlan.load(plan)
    options = {**loaded.settings.get('cfg_options', {}), **(cfg_options or {})}
    chosen = replace(
        loaded, seeds=seeds or loaded.seeds, settings={**loaded.settings, **settings, 'cfg_options': options}
    )
    folder = Path(work_dir or Path('work_dirs', 'studies', chosen.name))
    check_replaceable(folder / REPORT, study_page.is_study_page)
    check_sheets(folder / 'table')
    if folds:
        check_replaceable(folder / FOLDS, starts_with(b'{"format_version": '))
    if data is None:
        log.warning('no --data given: studying the generated, synthetic sample of maize rows')
    dataset = read_dataset(data or built_in_sample(), read_options)
    check_outside(folder, dataset.folders)
    places = {name: folder / folder_name(name) for name in chosen.models}
    if folds is None:
        divided, is_earlier = _split_as_stored(dataset, stored_digests(list(places.values())))
        split, photos = choose_photos(divided, trained_on={photo.digest for photo in divided.split('train')})
        claimed, parts = [_as_fold(divided)], [replace(_as_fold(divided), test=photos)]
    else:
        split, photos, is_earlier = 'all', dataset.photos, False
        claimed = parts = make_folds(dataset, folds, group_by)
    # Every config is loaded now, so that a mistake in the last does not wait for hours.
    identities = {
        name: study_identity(config, chosen.settings, dataset.classes, claimed)
        for name, config in chosen.models.items()
    }
    for name, identity in identities.items():
        claim_folder(places[name], identity)
    if folds:
        _record_folds(parts, folder / FOLDS)

    trainer = Trainer(dataset, data, chosen.settings, bool(folds) or is_earlier, read_options, device, threads)
    runs = _run_all(chosen, parts, places, trainer)

    notes = method_notes(split, photos, dataset, {use_threads(threads)})
    if split == 'val':
        notes.append(
            'These photos also chose each checkpoint, as the dataset has no test split, so all figures read high.'
        )
    if is_earlier:
        notes.append('This study was split without regard to videos and bursts, so its figures may read high.')
    summary = StudyTable.of(runs, parts, notes)
    save_sheets(summary.rows, summary.notes, folder / 'table')
    title = f'{chosen.name} on {absolute(dataset.root).name}'
    study_page.write_page(title, summary, runs, parts[0].test, folder / REPORT)
    log.info(f'report: {folder / REPORT}; tables: {folder / "table"}.md, .csv and .tex')
    return summary


def _run_all(plan: StudyPlan, folds: list[Fold], places: dict[str, Path], trainer: Trainer) -> dict[str, list[Run]]:
    """Each model's runs, by seed and then by fold."""
    runs: dict[str, list[Run]] = {name: [] for name in plan.models}
    for seed in plan.seeds:
        for number, fold in enumerate(folds, start=1):
            for name, config in plan.models.items():
                place, title = places[name] / f'seed{seed}', f'{name}, seed {seed}'
                if len(folds) > 1:
                    place, title = place / f'fold{number}', f'{title}, fold {number}'
                log.info(f'{title}: {"finished" if is_finished(place) else "training"}')
                if not is_finished(place):
                    trainer.finish(config, seed, fold, place)
                runs[name].append(finished_run(place, fold, trainer.dataset))
    return runs


def _as_fold(divided: LabelledSet) -> Fold:
    train, val, test = map(divided.split, SPLITS)
    return Fold(train, val, test)


def _split_as_stored(dataset: LabelledSet, digests: set[str]) -> tuple[LabelledSet, bool]:
    """The dataset with its splits, and whether a study of version 1 made those, otherwise than training would now."""

    def is_stored(divided: LabelledSet) -> bool:
        return folds_digest(dataset.classes, [_as_fold(divided)]) in digests

    if digests and is_stored(earlier := plan_splits(dataset, whole_sequences=False).dataset):
        return earlier, not is_stored(plan_splits(dataset).dataset)
    return with_splits(dataset), False


def _record_folds(folds: list[Fold], path: Path) -> None:
    listed = [
        {'groups': fold.groups, **{split: [photo.name for photo in photos] for split, photos in fold.splits().items()}}
        for fold in folds
    ]
    write_record(path, {'folds': listed})
