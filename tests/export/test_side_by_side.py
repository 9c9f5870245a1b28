import shutil
from pathlib import Path

import numpy as np
import pytest

import maizedet
from maizedet.core.errors import UnreadablePhotos
from maizedet.core.images import read_image
from maizedet.runtime.network import side_by_side
from support import assert_same_results, save_photo, write


def test_photos_on_a_core_each_give_what_one_thread_gives_in_the_same_order(sample, exported):
    folder = Path(shutil.copytree(sample / 'train', 'photos', ignore=shutil.ignore_patterns('*.json')))
    photos = sorted(folder.iterdir())
    frames = [read_image(path)[0] for path in photos[:9]]
    save_photo(photos[5], pixels=np.vstack([np.hstack(frames[first : first + 3]) for first in (0, 3, 6)]))
    write(photos[7], photos[7].read_bytes()[:40])

    def results(threads):
        detector = maizedet.Detector(exported, threads=threads, tile=max(frames[0].shape))
        assert side_by_side(detector.network, len(photos))[1] == threads
        with pytest.raises(UnreadablePhotos, match=f'(?s)1 of 16 photos.*{photos[7].name}') as raised:
            detector(folder)
        return raised.value.results

    together = results(3)
    assert [bool(result.tile) for result in together] == [position == 5 for position in range(15)]
    assert_same_results(together, results(1))
