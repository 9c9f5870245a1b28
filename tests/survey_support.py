"""Plots, located photos and stored results, and a page as a parser sees it."""

import csv
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from maizedet import Result

HOSTILE = ['=SUM(1,1)', '<img src=x onerror=alert(1)>', '</script>"&amp;', '北区']


def square(west, south, side=0.001):
    return [[west, south], [west + side, south], [west + side, south + side], [west, south + side], [west, south]]


def feature(*rings, kind='Polygon', **properties):
    return {'type': 'Feature', 'properties': properties, 'geometry': {'type': kind, 'coordinates': list(rings)}}


def collection(*features, **members):
    return {'type': 'FeatureCollection', 'features': list(features), **members}


def gps_tags(longitude, latitude):
    def sexagesimal(degrees):
        return int(abs(degrees)), int(abs(degrees) * 60) % 60, round(abs(degrees) * 3600 % 60, 4)

    return {1: 'NS'[latitude < 0], 2: sexagesimal(latitude), 3: 'EW'[longitude < 0], 4: sexagesimal(longitude)}


def located_photo(path, tags, source=None):
    path, exif = Path(path), Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = tags
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.open(source) if source else Image.new('RGB', (64, 48), 'green')).save(path, exif=exif.tobytes())
    return path


def stored_line(image, *detections, unfamiliar=False, model_score_thr=0.5, **keys):
    """Each detection is a class, a score and the left side of a 10-pixel box."""
    names, scores, lefts = zip(*detections, strict=True) if detections else ([], [], [])
    corners = np.reshape([square(left, 5, 10)[:4] for left in lefts], (-1, 4, 2)).astype(float)
    result = Result(image, 64, 48, list(names), np.array(scores), corners, False, None, model_score_thr, unfamiliar)
    return result.to_line(**keys)


def read_rows(path):
    with Path(path).open(encoding='utf-8-sig', newline='') as file:
        return list(csv.DictReader(file))


class Page(HTMLParser):
    """``elements`` has each tag with its attributes, and ``texts`` each run of text."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(Path(path).read_text(encoding='utf-8'))

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    def assert_self_contained(self):
        assert len(self.all('script')) == 1
        for _, attributes in self.elements:
            assert attributes.get('src', 'data:').startswith('data:')
            assert not any(name.startswith('on') or name == 'href' for name in attributes)
