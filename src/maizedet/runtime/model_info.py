"""What a stored model says about itself."""

from dataclasses import asdict, dataclass, field
from math import inf
from pathlib import Path
from typing import Any

from maizedet.core.errors import UserError
from maizedet.core.letterbox import MAX_IMG_SIZE, MAX_PADDING, SIZE_MULTIPLE, Letterbox
from maizedet.core.windows import aligned

from .feature_summary import FeatureSummary
from .working_scale import WorkingScale

# The fields that files hold under another key.
STORED_KEYS = {'padding': 'margin', 'initialisation': 'start'}
MOST_RATES = 32


@dataclass(frozen=True)
class ModelInfo:
    """``score_thr`` had the best F1 on the validation photos. Photos are known by a hash of their content.

    ``initialisation`` and ``epochs`` say how it was trained. An export records ``parameters`` and ``gflops``, which
    its graph does not show. ``photo_rates`` has, by class, the validation photos that these weights find and falsely
    flag at ``score_thr``; it is empty where that was not measured. Only a model with a ``feature_summary`` can tell
    unfamiliar photos, and only one with a ``working_scale`` chooses tiles by itself.
    """

    classes: list[str]
    oriented: bool
    img_size: int
    nms_iou: float
    score_thr: float
    synthetic: bool = False
    trained_on: list[str] = field(default_factory=list)
    validated_on: list[str] = field(default_factory=list)
    padding: int = 0
    square: bool = False
    initialisation: str = 'not recorded'
    epochs: int = 0
    parameters: int = 0
    gflops: float = 0.0
    photo_rates: dict[str, dict[str, float | None]] = field(default_factory=dict)
    feature_summary: FeatureSummary | None = None
    working_scale: WorkingScale | None = None

    def __post_init__(self) -> None:
        lists = self.classes, self.trained_on, self.validated_on
        if not (
            self.classes and all(type(texts) is list and all(type(text) is str for text in texts) for texts in lists)
        ):
            raise ValueError('classes and photo hashes must be lists of text')
        if not (
            type(self.img_size) is int and 0 < self.img_size <= MAX_IMG_SIZE and self.img_size % SIZE_MULTIPLE == 0
        ):
            raise ValueError(f'the image size must be a multiple of {SIZE_MULTIPLE} up to {MAX_IMG_SIZE}')
        if not (type(self.padding) is int and 0 <= self.padding <= MAX_PADDING):
            raise ValueError(f'the padding must be from 0 to {MAX_PADDING}')
        if not (0 <= self.score_thr <= 1 and 0 < self.nms_iou <= 1):
            raise ValueError('thresholds must be from 0 to 1')
        if not (type(self.initialisation) is str and min(self.epochs, self.parameters, self.gflops) >= 0):
            raise ValueError('the initialisation must be text, and the counts must not be negative')
        if not _are_rates(self.photo_rates, set(self.classes)):
            raise ValueError("the photo rates must be counts and shares, by the model's classes")

    def letterbox(self, size: tuple[int, int]) -> Letterbox:
        return Letterbox(*size, self.img_size, self.padding, self.square)

    @property
    def tile(self) -> int | None:
        """The side, in a photo's pixels, of the crops that it was trained on. None if those were whole photos."""
        working = self.working_scale
        return aligned(self.img_size / working.scale) if working and working.tiled else None

    def to_dict(self) -> dict[str, Any]:
        return {STORED_KEYS.get(name, name): value for name, value in asdict(self).items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> 'ModelInfo':
        names = {key: name for name, key in STORED_KEYS.items()}
        fields = {names.get(key, key): value for key, value in stored.items()}
        if fields.get('feature_summary') is not None:
            fields['feature_summary'] = FeatureSummary.from_dict(fields['feature_summary'])
        if fields.get('working_scale') is not None:
            fields['working_scale'] = WorkingScale(**fields['working_scale'])
        return cls(**fields)


def _are_rates(rates: Any, classes: set[str]) -> bool:
    def is_row(row: Any) -> bool:
        return (
            type(row) is dict
            and len(row) <= MOST_RATES
            and all(type(key) is str for key in row)
            and all(value is None or (type(value) in (int, float) and 0 <= value < inf) for value in row.values())
        )

    return type(rates) is dict and rates.keys() <= classes and all(map(is_row, rates.values()))


def check_format_version(path: Path, version: Any, newest: int) -> None:
    if type(version) is not int or not 1 <= version <= newest:
        raise UserError(f'{path} has format version {version}, and this release reads up to {newest}; upgrade maizedet')
