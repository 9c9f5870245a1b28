from types import SimpleNamespace

import pytest

import maizedet
from maizedet.cli import main
from support import ROWS_MODEL


@pytest.fixture(autouse=True)
def _private_folders(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp('cwd'))
    monkeypatch.delenv('MAIZEDET_ZOO', raising=False)
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path_factory.getbasetemp() / 'cache'))


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture(scope='session')
def sample(tmp_path_factory):
    """16 training, 2 validation and 2 test photos."""
    folder = tmp_path_factory.mktemp('data') / 'rows'
    maizedet.make_sample(folder, photos=20, seed=5)
    return folder


@pytest.fixture(scope='session')
def exported(tmp_path_factory):
    """The zoo's model for synthetic rows, as a float32 ONNX file."""
    return maizedet.export_model(ROWS_MODEL, tmp_path_factory.mktemp('export') / 'rows.onnx', threads=1).path


@pytest.fixture(scope='session')
def trained(sample, tmp_path_factory):
    """The run folder of a PGi-YOLO that has learned the sample well enough to find most junctions."""
    folder = tmp_path_factory.mktemp('run')
    options = {'train_cfg.val_interval': 15, 'optim_wrapper.optimizer.lr': 0.003, 'padding': 16}
    maizedet.train(
        'pgi_yolo_obb', sample, epochs=45, img_size=128, batch_size=4, work_dir=folder, cfg_options=options, threads=1
    )
    return folder
