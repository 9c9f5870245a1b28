"""What a study compares, as its file says."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from maizedet.core.errors import UserError
from maizedet.core.files import PathLike
from maizedet.core.parsing import naming, read_yaml
from maizedet.core.shipped import shipped_folder

SETTINGS = ('epochs', 'img_size', 'batch_size', 'init', 'cfg_options')


@dataclass(frozen=True)
class StudyPlan:
    """``models`` maps each row's name to its config. The first is the baseline, and ``settings`` hold for all."""

    name: str
    models: dict[str, str]
    seeds: list[int]
    settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (
            self.seeds and all(type(seed) is int for seed in self.seeds) and len(set(self.seeds)) == len(self.seeds)
        ):
            raise UserError('seeds must be a list of different whole numbers')
        if len({folder_name(name).casefold() for name in self.models}) < len(self.models):
            raise UserError('two models have names that differ only in case or punctuation')

    @classmethod
    def load(cls, study: PathLike) -> 'StudyPlan':
        """A YAML file, or a shipped study by name."""
        shipped = {path.stem: path for path in sorted((shipped_folder() / 'configs' / 'studies').glob('*.yaml'))}
        path = Path(study) if Path(study).is_file() else shipped.get(str(study))
        if not path:
            raise UserError(f'{study}: no such study. The shipped ones are {", ".join(shipped)}')
        with naming(path):
            texts = read_yaml(path)
            models = texts.get('models') if isinstance(texts, dict) else None
            if not (
                isinstance(models, dict) and models and all(one and isinstance(one, str) for one in models.values())
            ):
                raise UserError('a study needs "models:", with a line "NAME: CONFIG" for each')
            content = read_yaml(path, typed=True)  # names stay text above; settings need their types
            if unknown := [str(key) for key in content if key not in ('models', 'seeds', *SETTINGS)]:
                raise UserError(
                    f'there is no setting {", ".join(unknown)}; there are models, seeds, {", ".join(SETTINGS)}'
                )
            if not isinstance(content.get('seeds', []), list) or not isinstance(content.get('cfg_options', {}), dict):
                raise UserError('seeds must be a list, and cfg_options lines of "KEY: VALUE"')
            beside = {
                name: str(path.parent / one) if (path.parent / one).is_file() else one for name, one in models.items()
            }
            return cls(
                path.stem,
                beside,
                content.get('seeds', [0, 1, 2]),
                {key: content[key] for key in SETTINGS if key in content},
            )


def folder_name(model: str) -> str:
    return re.sub(r'[^\w+-]+', '_', model).strip('_')[:80] or '_'
