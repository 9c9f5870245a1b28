"""Packages and requirements. The rest of the metadata is in pyproject.toml."""

from pathlib import Path

from setuptools import find_packages, setup


def requirements(name: str) -> list[str]:
    lines = Path('requirements', f'{name}.txt').read_text(encoding='utf-8').splitlines()
    return [requirement for line in lines if (requirement := line.partition('#')[0].strip())]


projects = [f'maizedet.projects.{name}' for name in find_packages('projects')]

setup(
    packages=[*find_packages('src'), 'maizedet.projects', *projects],
    package_dir={'maizedet': 'src/maizedet', 'maizedet.projects': 'projects'},
    install_requires=requirements('edge') + requirements('runtime'),
    extras_require={'tests': requirements('tests')},
)
