"""Reading the weights in a checkpoint of MMDetection's or MMRotate's. MMEngine's own loader would run code from it."""

import hashlib
import zipfile
from pathlib import Path

from platformdirs import user_cache_path
from torch import Tensor

from maizedet.core.download import chunks
from maizedet.core.errors import UserError
from maizedet.core.files import atomic_write
from maizedet.core.nested import value_at

from .format import FORMAT, MAX_BYTES, check_archive
from .inert_loading import check_whole, load_inert


def downloaded(address: str) -> Path:
    path = user_cache_path('maizedet') / 'downloads' / f'{hashlib.sha256(address.encode()).hexdigest()[:16]}.pth'
    if not path.is_file():
        with atomic_write(path) as file:
            file.writelines(chunks(address, MAX_BYTES))
    return path


def is_openmmlab(path: Path) -> bool:
    if path.suffix != '.pth':
        return False
    check_archive(path)
    with zipfile.ZipFile(path) as archive:
        return not any(
            FORMAT.encode() in archive.read(name) for name in archive.namelist() if name.endswith('data.pkl')
        )


def read_openmmlab(path: Path) -> tuple[dict[str, Tensor], list[str]]:
    """The weights, and the classes where it names them."""
    try:
        content = load_inert(path)
        weights = {name: value.detach() for name, value in content['state_dict'].items()}
        classes = [str(name) for name in value_at(content, 'meta.dataset_meta.classes') or ()]
    except Exception:  # the restricted unpickler has no one error type, and the content may be anything
        raise UserError(f'{path} is neither a maizedet checkpoint nor one as MMEngine saves it') from None
    check_whole(path, weights)
    return weights, classes
