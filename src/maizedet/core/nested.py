"""Settings that are dictionaries and lists within each other."""

from collections.abc import Iterator
from typing import Any


def dictionaries(value: Any) -> Iterator[dict[str, Any]]:
    """Every dictionary at any depth, outermost first. Each may be changed in place as it comes."""
    if isinstance(value, dict):
        yield value
    for item in list(value.values()) if isinstance(value, dict) else value if isinstance(value, list | tuple) else ():
        yield from dictionaries(item)


def of_type(value: Any, *names: str) -> list[dict[str, Any]]:
    """The settings of the components with these names, under any scope's prefix."""
    return [settings for settings in dictionaries(value) if type_name(settings) in names]


def type_name(settings: Any) -> str:
    """A component's name without its scope's prefix."""
    return str(settings.get('type', '')).rpartition('.')[2] if isinstance(settings, dict) else ''


def value_at(settings: Any, key: str, default: Any = None) -> Any:
    """The value under a dotted key."""
    for part in key.split('.'):
        if not (isinstance(settings, dict) and part in settings):
            return default
        settings = settings[part]
    return settings


def flattened(value: Any, prefix: str = '') -> dict[str, Any]:
    """Each plain value under its dotted key."""
    if not isinstance(value, dict | list | tuple):
        return {prefix.lstrip('.'): value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {path: leaf for key, item in items for path, leaf in flattened(item, f'{prefix}.{key}').items()}
