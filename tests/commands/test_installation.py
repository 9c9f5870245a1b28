import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support import ROOT, write


def test_doctor_reports_a_sound_installation(cli):
    run = cli('doctor')
    assert (run.status, run.out.splitlines()[-1]) == (0, 'no problems found')
    assert all(word in run.out for word in ('onedl-mmrotate', 'device', 'precision', 'operators'))


@pytest.mark.parametrize(
    ('name', 'version', 'fork'),
    [('mmrotate', '0.3.4', 'mmrotate'), ('mmcv_full', '1.7.2', 'mmcv'), ('mmdet', '3.3.0', 'mmdetection')],
)
def test_doctor_names_an_upstream_conflict_and_its_remedy(cli, tmp_path, monkeypatch, name, version, fork):
    write(
        tmp_path / f'{name}-{version}.dist-info/METADATA', f'Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n'
    )
    monkeypatch.syspath_prepend(tmp_path)
    run = cli('doctor')
    assert run.status == 1
    assert f'pip uninstall -y {name.replace("_", "-")} onedl-{fork}' in run.out


def test_help_loads_no_heavy_library():
    code = 'import sys; from maizedet.cli.main import build_parser; build_parser(); '
    code += 'print({"torch", "numpy", "cv2"} & set(sys.modules))'
    assert subprocess.check_output([sys.executable, '-c', code], text=True).strip() == 'set()'


@pytest.mark.parametrize(
    ('tool', 'command'), [('train',) * 2, ('test',) * 2, ('deploy', 'export'), ('download', 'zoo get')]
)
def test_the_tools_are_the_commands(tool, command):
    assert f'usage: maizedet {command}' in subprocess.check_output(
        [sys.executable, ROOT / f'tools/{tool}.py', '--help'], text=True
    )


def test_a_wheel_carries_the_projects_configs_and_zoo(tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / 'source', ignore=shutil.ignore_patterns('.*', 'work_dirs', 'build', '*.egg-info')
    )
    subprocess.run(
        [sys.executable, '-m', 'pip', 'wheel', '-q', '--no-deps', '--no-build-isolation', '--no-index', source],
        check=True,
    )
    with zipfile.ZipFile(next(Path().glob('maizedet-*-none-any.whl'))) as wheel:
        assert {'maizedet/projects/mpd/lsdecd.py', 'maizedet/.mim/configs/_base_/default_runtime.py'} <= set(
            wheel.namelist()
        )
        wheel.extractall('installed')
    code = 'import maizedet; print(maizedet.zoo_get("mpd_maize-leaf"))'
    found = subprocess.check_output(
        [sys.executable, '-c', code], text=True, env={**os.environ, 'PYTHONPATH': 'installed'}
    )
    assert Path(found.strip()).resolve() == Path('installed/maizedet/.mim/zoo/mpd_maize-leaf.safetensors').resolve()
