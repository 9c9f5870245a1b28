"""Telling label files apart, and choosing one sheet for each photo where several formats have it."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from maizedet.core.parsing import LabelError
from maizedet.core.progress import track

from .findings import Findings
from .format import TABLE_SUFFIXES, LabelFile
from .formats import LABEL_SUFFIXES, READERS
from .layout import fold
from .sheet import Sheet
from .survey import Survey

NOT_LABELS = re.compile(r'(readme|licen[cs]e|sources|synthetic|requirements)\b.*\.txt')
# People keep their own notes in these too, so one that does not parse is no fault unless it is named after a photo.
ALSO_FOR_NOTES = ('.txt', *TABLE_SUFFIXES)


def collect(survey: Survey, only_family: str | None) -> list[Sheet]:
    findings, sheets = survey.findings, list[Sheet]()
    passed_over = f'label files not read, as only {only_family} was asked for'
    for path in track(survey.label_files, 'reading labels'):
        file = LabelFile(path, survey.index, survey.class_lists, findings)
        if only_family and file.suffix not in READERS[only_family].suffixes:
            findings.note(passed_over, path)
            continue
        with findings.catching(path):
            sheets.extend(_read_file(file))
    _settle_empty_files(sheets)
    wanted = []
    for sheet in sheets:
        if sheet.photo in survey.index.drawings:
            findings.note('labels of pictures that maizedet drew, not read', sheet.file)
        elif only_family not in (None, sheet.family):
            findings.note(passed_over, sheet.file)
        else:
            wanted.append(sheet)
    return _choose(wanted, findings)


def _read_file(file: LabelFile) -> Iterator[Sheet]:
    if NOT_LABELS.fullmatch(fold(file.path.name)) and not file.photos:
        return
    try:
        format = next((one for one in READERS.values() if file.suffix in one.suffixes and one.recognises(file)), None)
    except LabelError as error:
        if file.suffix not in ALSO_FOR_NOTES or file.photos:
            raise
        file.findings.skip(file.path, error.place, f'not read: {error}')
        return
    if format is None:
        hint = '' if file.suffix in LABEL_SUFFIXES else '; if it holds labels, save them as CSV or COCO'
        file.findings.skip(file.path, '', f'not read: it is in no known label format{hint}')
        return
    for sheet in format.read(file):
        sheet.family = format.name
        yield sheet


def _settle_empty_files(sheets: list[Sheet]) -> None:
    """A file with no objects fits every format of its file type, so it goes with the others."""
    single = [(sheet.file.suffix.lower(), sheet) for sheet in sheets if READERS[sheet.family].file_per_photo]
    counts = Counter((suffix, sheet.format, sheet.family) for suffix, sheet in single if not sheet.empty)
    usual = {suffix: (title, family) for (suffix, title, family), _ in reversed(counts.most_common())}
    for suffix, sheet in single:
        if sheet.empty and suffix in usual:
            sheet.format, sheet.family = usual[suffix]


def _choose(sheets: list[Sheet], findings: Findings) -> list[Sheet]:
    """Keeps the best format's sheet of each photo, also where an export has its own copy of the photo."""
    chosen: dict[Path, Sheet] = {}
    by_copy: dict[tuple[str, int], Sheet] = {}
    exports: set[str] = set()
    mixed = len({sheet.family for sheet in sheets}) > 1
    for sheet in sorted(sheets, key=lambda sheet: (READERS[sheet.family].rank, sheet.empty, sheet.split != 'train')):
        if sheet.photo is None:
            continue
        better = chosen.get(sheet.photo)
        if mixed and not better and sheet.photo.is_file():
            twin = by_copy.setdefault((sheet.photo.name, sheet.photo.stat().st_size), sheet)
            if twin.family != sheet.family and twin.photo and twin.photo.read_bytes() == sheet.photo.read_bytes():
                better = twin
        if better is None and sheet.empty and sheet.family in exports:
            findings.note('empty files of an export, which may mean "not labelled yet", not read', sheet.file)
        elif better is None:
            chosen[sheet.photo] = sheet
        elif better.family != sheet.family:
            exports.add(sheet.family)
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
