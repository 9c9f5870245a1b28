import os
import shutil
from types import SimpleNamespace

import pytest
from filelock import FileLock

import maizedet
from maizedet.cli import main
from support import CACHE_VARIABLES, ROWS_MODEL


def pytest_runtest_setup(item):
    if item.get_closest_marker('gpu') and not pytest.importorskip('torch').cuda.is_available():
        pytest.skip('needs a CUDA GPU')


@pytest.fixture(autouse=True)
def _private_folders(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp('cwd'))
    monkeypatch.delenv('MAIZEDET_ZOO', raising=False)
    for name in CACHE_VARIABLES:
        monkeypatch.setenv(name, str(tmp_path_factory.getbasetemp() / 'cache'))


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture(scope='session')
def made_once(tmp_path_factory):
    """Gives a folder that ``make`` has filled, in whichever of pytest's processes asked first."""
    own = tmp_path_factory.getbasetemp()
    root = own.parent if 'PYTEST_XDIST_WORKER' in os.environ else own

    def provide(name, make):
        folder, record = root / name, root / f'{name}.made'
        with FileLock(root / f'{name}.lock'):
            if not record.exists():
                shutil.rmtree(folder, ignore_errors=True)  # another process failed to make it
                folder.mkdir()
                make(folder)
                record.touch()
        return folder

    return provide


@pytest.fixture(scope='session')
def sample(made_once):
    """16 training, 2 validation and 2 test photos."""
    return made_once('data', lambda folder: maizedet.make_sample(folder / 'rows', photos=20, seed=5)) / 'rows'


@pytest.fixture(scope='session')
def exported(made_once):
    """The zoo's model for synthetic rows, as a float32 ONNX file."""
    folder = made_once('export', lambda folder: maizedet.export_model(ROWS_MODEL, folder / 'rows.onnx', threads=1))
    return folder / 'rows.onnx'


@pytest.fixture(scope='session')
def trained(sample, made_once):
    """The run folder of a PGi-YOLO that has learned the sample well enough to find most junctions."""
    options = {'train_cfg.val_interval': 15, 'padding': 16}
    settings = {'epochs': 45, 'img_size': 128, 'batch_size': 4, 'cfg_options': options, 'threads': 1}
    return made_once('run', lambda folder: maizedet.train('pgi_yolo_obb', sample, work_dir=folder, **settings))
