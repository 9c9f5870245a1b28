"""Reading a user's config files so that none of their variables is passed over.

In MMEngine a variable does nothing unless a setting is made from it in the same file. Here a shorthand is carried to
the settings that it stands for, and any other variable that nothing uses is refused.
"""

import ast
import re
from collections.abc import Callable
from pathlib import Path

from mmengine.config import Config

from maizedet.core.errors import UserError
from maizedet.core.files import absolute
from maizedet.core.shipped import shipped_folder

from .settings import RUNNER_KEYS, near_miss, unknown_key_error
from .shorthands import DEFAULT_BATCH, SHORTHANDS, check_agreeing, follow_changes, inherit_followed

Evaluate = Callable[[Path], Config]


def read_config(path: Path, evaluate: Evaluate) -> Config:
    """With only the keys that a run reads."""
    config = _followed(absolute(path), evaluate, used_later=set())
    for key in set(config) - RUNNER_KEYS:
        config.pop(key)
    config[DEFAULT_BATCH] = not _mentions_batch_size(absolute(path))
    return config


def _followed(path: Path, evaluate: Evaluate, used_later: set[str]) -> Config:
    """``used_later`` are the variables that the files which inherit from this one take from it."""
    text = path.read_text(encoding='utf-8', errors='replace')
    if 'read_base()' in text:
        raise UserError(f"{path} is in MMEngine's pure-Python style, which a checkpoint cannot record; use _base_")
    config = evaluate(path)
    if _is_published(path):
        return config
    tree = _parsed(text)
    bases, used = _bases(tree, path), _used_variables(tree) | used_later
    unused = [name for name in _assigned_variables(tree) if name in config and name not in used]
    for name in unused:
        # A config that MMEngine or MIM has written out whole keeps every helper variable of its ancestors.
        is_written_out = not bases and config.get('default_scope', 'maizedet') != 'maizedet'
        if name not in RUNNER_KEYS and name not in SHORTHANDS and not (is_written_out and not near_miss(name)):
            raise unknown_key_error(name, f'{path}: ')
    if not bases:
        check_agreeing(config, [name for name in unused if name in SHORTHANDS], path)
        return config
    inherited = Config.fromstring(f'_base_ = {bases!r}', '.py')
    changes = follow_changes(inherited, config)
    for base in bases:
        if '::' not in base and not _is_published(Path(base)):
            inherit_followed(inherited, _followed(Path(base), evaluate, used), config, changes)
    return config


def _parsed(text: str) -> ast.Module:
    return ast.parse(re.sub(r'\{\{([^{}]*)\}\}', r'\1', text))  # MMEngine's {{_base_.name}} is not Python


def _mentions_batch_size(path: Path) -> bool:
    """In any of the user's own files."""
    if '::' in str(path) or _is_published(path):
        return False
    text = path.read_text(encoding='utf-8', errors='replace')
    return bool(re.search(r'\bbatch_size\b', text)) or any(
        _mentions_batch_size(Path(base)) for base in _bases(_parsed(text), path)
    )


def _is_published(path: Path) -> bool:
    return '.mim' in path.parts or path.resolve().is_relative_to((shipped_folder() / 'configs').resolve())


def _bases(tree: ast.Module, path: Path) -> list[str]:
    for statement in tree.body:
        if isinstance(statement, ast.Assign) and getattr(statement.targets[0], 'id', '') == '_base_':
            names = eval(compile(ast.Expression(statement.value), str(path), 'eval'), {})  # as MMEngine just has
            names = [names] if isinstance(names, str) else names
            return [name if '::' in name else absolute(path.parent / name).as_posix() for name in names]
    return []


def _assigned_variables(tree: ast.Module) -> list[str]:
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    return [name.id for name in names if not name.id.startswith('_')]


def _used_variables(tree: ast.Module) -> set[str]:
    """Its own, and those that it reads as ``_base_.name``."""
    own = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    attributes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    return own | {node.attr for node in attributes if getattr(node.value, 'id', '') == '_base_'}
