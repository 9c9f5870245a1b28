"""The configs, model index and weights that come with the package."""

from pathlib import Path


def shipped_folder() -> Path:
    """Where MIM looks in an installed package, or else the checkout."""
    package = Path(__file__).parents[1]
    return package / '.mim' if (package / '.mim').is_dir() else package.parents[1]
