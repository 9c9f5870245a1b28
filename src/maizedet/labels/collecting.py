"""Telling label files apart, and choosing one sheet for each photo where several formats have it."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from maizedet.core.parsing import LabelError, read_json, read_lines, read_xml
from maizedet.core.progress import track

from .findings import Findings
from .formats import anylabeling, coco, cvat, dota, voc, yolo
from .layout import only
from .sheet import Placed, Sheet
from .survey import Survey

# A labelling tool's own files come before exports, which lose shapes and go stale.
PREFERENCE = ('x-anylabeling', 'voc', 'cvat', 'coco', 'dota', 'yolo')
FAMILIES = {'X-AnyLabeling': 'x-anylabeling', 'LabelMe': 'x-anylabeling', 'roLabelImg': 'voc', 'Pascal VOC': 'voc'}


def family(sheet: Sheet) -> str:
    return FAMILIES.get(sheet.format) or ('yolo' if sheet.format.startswith('YOLO') else sheet.format.lower())


def collect(survey: Survey, only_family: str | None) -> list[Sheet]:
    suffixes = {
        'x-anylabeling': '.json',
        'coco': '.json',
        'voc': '.xml',
        'cvat': '.xml',
        'dota': '.txt',
        'yolo': '.txt',
    }
    sheets: list[Sheet] = []
    for path in track(survey.label_files, 'reading labels'):
        if only_family is None or path.suffix.lower() == suffixes[only_family]:
            with survey.findings.catching(path):
                sheets.extend(_read_file(path, survey))
    # A file with no objects fits every format of its file type, so it goes with the others.
    for suffix in ('.txt', '.xml', '.json'):
        alike = [
            sheet for sheet in sheets if sheet.file.suffix.lower() == suffix and family(sheet) not in ('coco', 'cvat')
        ]
        for usual, _ in Counter(sheet.format for sheet in alike if not sheet.empty).most_common(1):
            for sheet in alike:
                sheet.format = usual if sheet.empty else sheet.format
    return _choose([sheet for sheet in sheets if only_family in (None, family(sheet))], survey.findings)


def _read_file(path: Path, survey: Survey) -> Iterator[Sheet]:
    index, findings, suffix = survey.index, survey.findings, path.suffix.lower()
    if suffix == '.txt':
        yield from _read_text(path, survey)
        return
    if suffix == '.json':
        document = read_json(path)
        keys = set(document) if isinstance(document, dict) else set()
        if 'shapes' in keys:
            yield anylabeling.read(path, document, index, findings)
            return
        if len(keys & {'images', 'categories', 'annotations'}) >= 2:
            yield from coco.read(path, document, index, findings)
            return
    else:
        root = read_xml(path)
        if root.tag == 'annotation':
            yield voc.read(path, root, index, findings)
            return
        if root.tag == 'annotations':
            yield from cvat.read(path, root, index, findings)
            return
    findings.note('JSON or XML files in no known label format, not read', path)


def _read_text(path: Path, survey: Survey) -> Iterator[Sheet]:
    findings, photos = survey.findings, survey.index.partners(path, path.stem)
    try:
        lines = read_lines(path)
    except LabelError:
        if photos:
            raise
        findings.note('text files that are not UTF-8 and belong to no photo, not read', path)
        return
    first = next((line for line in lines if line and not line.startswith('#')), '')
    is_dota = dota.recognises(first)
    if not photos and not is_dota and first and not (first[0].isdigit() and len(first.split()) >= 5):
        return  # a README or the like

    def shapes() -> Placed:
        only(photos)
        if is_dota or not first:
            return dota.read(path, lines, findings) if first else []
        if (classes := survey.class_lists.nearest(path.parent)) is None:
            findings.note(
                'YOLO files with no data.yaml or classes.txt, whose classes are called class_0 and so on', path
            )
        return yolo.read(path, lines, classes, findings)

    photo = photos[0] if photos else None
    if is_dota:
        yield Sheet('DOTA', path, photo, shapes, path.stem)
    else:
        names: Callable[[], list[str]] = partial(_class_names, survey, path.parent) if first else list
        yield Sheet(
            yolo.format_name(first), path, photo, shapes, path.stem, normalised=True, classes=names, empty=not first
        )


def _class_names(survey: Survey, folder: Path) -> list[str]:
    classes = survey.class_lists.nearest(folder)
    return classes.names if classes else []


def _choose(sheets: list[Sheet], findings: Findings) -> list[Sheet]:
    """Keeps the best format's sheet of each photo, also where an export has its own copy of the photo."""
    chosen: dict[Path, Sheet] = {}
    by_copy: dict[tuple[str, int], Sheet] = {}
    exports: set[str] = set()
    mixed = len(set(map(family, sheets))) > 1
    for sheet in sorted(
        sheets, key=lambda sheet: (PREFERENCE.index(family(sheet)), sheet.empty, sheet.split != 'train')
    ):
        if sheet.photo is None:
            continue
        better = chosen.get(sheet.photo)
        if mixed and not better and sheet.photo.is_file():
            twin = by_copy.setdefault((sheet.photo.name, sheet.photo.stat().st_size), sheet)
            if family(twin) != family(sheet) and twin.photo and twin.photo.read_bytes() == sheet.photo.read_bytes():
                better = twin
        if better is None and sheet.empty and family(sheet) in exports:
            findings.note('empty files of an export, which may mean "not labelled yet", not read', sheet.file)
        elif better is None:
            chosen[sheet.photo] = sheet
        elif family(better) != family(sheet):
            exports.add(family(sheet))
            findings.note(f'{sheet.format} labels not read, as their photos have {better.format} labels', sheet.file)
        elif better.split != sheet.split:
            findings.note(
                f'photos listed in two splits, which count as {better.split or sheet.split} only', sheet.photo
            )
        else:
            findings.fault(
                sheet.file,
                '',
                f'{sheet.photo.name} is also labelled by {findings.where(better.file)}; keep one of the two',
            )
    return [*chosen.values(), *(sheet for sheet in sheets if sheet.photo is None)]
