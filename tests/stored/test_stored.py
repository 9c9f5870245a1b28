"""Files as each format version wrote them. The models' weights are a repeating pattern, so that they pack small."""

import lzma
from pathlib import Path

import pytest

import maizedet
from maizedet.core.results import read_results
from support import assert_same_results, write

MODELS = sorted(Path(__file__).parent.glob('v*/*.xz'))


@pytest.mark.parametrize('packed', MODELS, ids=lambda path: f'{path.parent.name}/{path.stem}')
def test_a_stored_model_still_finds_its_stored_results(packed):
    model = write(Path(packed.stem), lzma.decompress(packed.read_bytes()))
    detector, stored = maizedet.Detector(model), list(read_results(packed.with_name(f'{model.stem}.jsonl')))
    assert_same_results(detector(packed.with_name('photo.png')), stored, pixels=0.1, score=2e-5)
    assert (detector.info.trained_on, detector.info.validated_on) == (['a' * 20], ['b' * 20])
