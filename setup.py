"""Packages and requirements. The rest of the metadata is in pyproject.toml."""

import shutil
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py


class BuildWithConfigs(build_py):
    """Puts the configs, tools and model zoo where MIM, and maizedet itself, look for them in an installed package."""

    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            shipped = Path(self.build_lib, 'maizedet', '.mim')
            checkout_only = shutil.ignore_patterns('run.py', '__pycache__')
            for folder in ('configs', 'requirements', 'tools', 'zoo'):
                shutil.copytree(folder, shipped / folder, ignore=checkout_only, dirs_exist_ok=True)
            shutil.copy('model-index.yml', shipped)


def requirements(name: str) -> list[str]:
    lines = Path('requirements', f'{name}.txt').read_text(encoding='utf-8').splitlines()
    return [requirement for line in lines if (requirement := line.partition('#')[0].strip())]


projects = [f'maizedet.projects.{name}' for name in find_packages('projects')]

setup(
    packages=[*find_packages('src'), 'maizedet.projects', *projects],
    package_dir={'maizedet': 'src/maizedet', 'maizedet.projects': 'projects'},
    cmdclass={'build_py': BuildWithConfigs},
    install_requires=requirements('edge') + requirements('runtime'),
    extras_require={name: requirements(name) for name in ('baselines', 'geo', 'machine', 'tests')},
)
