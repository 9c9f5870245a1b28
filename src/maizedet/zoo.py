"""Trained models by name: those that are shipped, and those in a lab's own index."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urljoin, urlsplit

from filelock import FileLock
from platformdirs import user_cache_path

from maizedet.core.download import chunks, is_address
from maizedet.core.errors import UserError
from maizedet.core.files import PathLike, absolute, atomic_write, check_size
from maizedet.core.progress import log
from maizedet.core.shipped import shipped_folder

INDEX_VARIABLE = 'MAIZEDET_ZOO'
MAX_INDEX_BYTES, MAX_WEIGHT_BYTES = 2**20, 4 * 2**30
SUFFIXES = ('.safetensors', '.pth', '.onnx')


@dataclass(frozen=True)
class Entry:
    """``weights`` is a file or an HTTP address, and ``metrics`` are in percent."""

    name: str
    weights: str
    sha256: str
    dataset: str
    metrics: dict[str, float]

    @property
    def file_name(self) -> str:
        return self.name + Path(urlsplit(self.weights).path).suffix

    def fetch(self) -> Path:
        """The weights on this machine, whole and with the right SHA-256. They are downloaded only once."""
        if not is_address(self.weights):
            self._check(hashlib.sha256(Path(self.weights).read_bytes()).hexdigest())
            return Path(self.weights)
        path = user_cache_path('maizedet') / 'zoo' / f'{self.sha256[:16]}-{self.file_name}'
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.parent.with_suffix('.lock')):
            if not (path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256):
                log.info(f'downloading {self.name}')
                with atomic_write(path) as file:
                    digest = hashlib.sha256()
                    for chunk in chunks(self.weights, MAX_WEIGHT_BYTES):
                        digest.update(chunk)
                        file.write(chunk)
                    self._check(digest.hexdigest())
        return path

    def _check(self, sha256: str) -> None:
        if sha256 != self.sha256:
            raise UserError(f'{self.weights} is damaged, or not {self.name}: its SHA-256 is not the one in the index')


def entries(index: PathLike | None = None) -> dict[str, Entry]:
    """The shipped models, and those of ``index``, which by default is named by ``MAIZEDET_ZOO``.

    A shipped name always means the shipped model.
    """
    lab = index or os.environ.get(INDEX_VARIABLE)
    return {**(_read_index(os.fspath(lab)) if lab else {}), **_shipped()}


def _shipped() -> dict[str, Entry]:
    return _read_index(os.fspath(shipped_folder() / 'model-index.yml'))


def find_model(model: PathLike) -> Path:
    """A file as it is, or the weights behind a zoo name."""
    path = Path(model)
    if path.is_file():
        return path
    if (path / 'best.pth').is_file():
        raise UserError(f'{path} is a folder; did you mean {path / "best.pth"}?')
    if path.suffix in (*SUFFIXES, '.pt') or len(path.parts) > 1:
        raise UserError(f'{path}: no such model file')
    known = shipped if str(model) in (shipped := _shipped()) else entries()
    if str(model) not in known:
        raise UserError(f'{model} is neither a model file nor a zoo name; the zoo has {", ".join(known)}')
    return known[str(model)].fetch()


def _read_index(place: str) -> dict[str, Entry]:
    import yaml  # a model given by its file needs none of this

    place = _from_hub(place)
    if is_address(place):
        content = b''.join(chunks(place, MAX_INDEX_BYTES))
    else:
        check_size(place, Path(place).stat().st_size, MAX_INDEX_BYTES)
        content = Path(place).read_bytes()
    try:
        return {(entry := _entry(model, place)).name: entry for model in yaml.safe_load(content)['Models']}
    except KeyError as error:
        raise UserError(f'{place}: the key {error} is missing') from None
    except (TypeError, AttributeError):
        raise UserError(
            f'{place} is not a model index: it needs Models, each with Name, Weights and a SHA256'
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f'{place} is not a model index ({error})') from None


def _entry(model: dict, place: str) -> Entry:
    name, weights, sha256 = model['Name'], _from_hub(model['Weights']), model['Metadata']['SHA256'].lower()
    if not re.fullmatch(r'\w[\w.+-]*', name):
        raise ValueError(f'the name {name!r} may hold only letters, digits, and _ . + -')
    if not re.fullmatch('[0-9a-f]{64}', sha256):
        raise ValueError(f'the SHA256 of {name} is not 64 hexadecimal digits')
    if not is_address(weights):
        weights = urljoin(place, quote(weights)) if is_address(place) else str(absolute(place).parent / weights)
    result = (model.get('Results') or [{}])[0]
    metrics = {key: float(value) for key, value in result.get('Metrics', {}).items()}
    dataset = result.get('Dataset', '')
    if not (isinstance(dataset, str) and urlsplit(weights).path.endswith(SUFFIXES)):
        raise ValueError(f'{name} needs text as its Dataset, and Weights that end in {", ".join(SUFFIXES)}')
    return Entry(name, weights, sha256, dataset, metrics)


def _from_hub(place: str) -> str:
    """``hf://OWNER/REPOSITORY/FILE`` as the address of that file on Hugging Face."""
    if not (parts := re.fullmatch('hf://([^/]+/[^/]+)/(.+)', place)):
        return place
    return f'{os.environ.get("HF_ENDPOINT", "https://huggingface.co")}/{parts[1]}/resolve/main/{quote(parts[2])}'
