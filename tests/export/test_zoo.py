import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import safetensors.torch
import torch
import yaml

import maizedet
from maizedet import Detector, UserError
from support import CACHE_VARIABLES, ROOT, ROWS_MODEL, SHARED, assert_same_results, needs_shared, write

MODELS = yaml.safe_load((ROOT / 'model-index.yml').read_text())['Models']
WEIGHTS = (ROOT / 'zoo' / f'{ROWS_MODEL}.safetensors').read_bytes()


def index(weights='files/rows.safetensors', name='lab_rows'):
    entry = {'Name': name, 'Weights': weights, 'Metadata': {'SHA256': hashlib.sha256(WEIGHTS).hexdigest()}}
    return yaml.safe_dump({'Models': [entry]}).encode()


@pytest.fixture
def lab(monkeypatch, tmp_path):
    """A lab's server on loopback. ``reply`` is what it sends for the weights, whatever length it announces."""
    state = SimpleNamespace(reply=WEIGHTS, requests=[], cache=tmp_path / 'cache')

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            is_index = self.path.endswith('.yml')
            self.send_response(200 if is_index or state.reply else 404)
            self.send_header('Content-Length', str(len(index() if is_index else WEIGHTS)))
            self.end_headers()
            self.wfile.write(index() if is_index else state.reply)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(('127.0.0.1', 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.address = f'http://127.0.0.1:{server.server_port}'
        monkeypatch.setenv('MAIZEDET_ZOO', f'{state.address}/zoo/index.yml')
        for name in CACHE_VARIABLES:
            monkeypatch.setenv(name, str(state.cache))
        monkeypatch.setenv('no_proxy', '127.0.0.1')
        yield state
        server.shutdown()


@pytest.mark.parametrize('model', MODELS, ids=lambda model: model['Name'])
def test_each_shipped_model_is_float16_has_a_card_and_exports(model):
    path = maizedet.zoo_get(model['Name'])
    assert {value.dtype for value in safetensors.torch.load_file(path).values() if value.is_floating_point()} == {
        torch.float16
    }
    card = (ROOT / model['README']).read_text()
    assert all(f'{value:.1f}' in card for value in model['Results'][0]['Metrics'].values())
    assert (ROOT / model['Config']).is_file()
    assert maizedet.export_model(model['Name'], 'model.onnx').path.is_file()


@pytest.mark.parametrize(
    'model',
    [pytest.param(one, id=one['Name'], marks=[] if 'synthetic' in one['Name'] else needs_shared) for one in MODELS],
)
@pytest.mark.slow
def test_test_reproduces_each_cards_figures(model):
    data = None if 'synthetic' in model['Name'] else SHARED / 'data' / model['Name'].split('_')[1]
    report = maizedet.test(model['Name'], data)
    for name, value in model['Results'][0]['Metrics'].items():
        assert 100 * report[name] == pytest.approx(value, abs=0.2)


def test_the_list_and_a_copy(cli):
    assert [line.split()[0] for line in cli('zoo', 'list').out.splitlines()[1:]] == [model['Name'] for model in MODELS]
    assert Path(cli('zoo', 'get', ROWS_MODEL, '--out', 'mine').out.strip()).read_bytes() == WEIGHTS
    write(Path(f'mine/{ROWS_MODEL}.safetensors'), 'my own')
    assert 'is another file' in cli('zoo', 'get', ROWS_MODEL, '--out', 'mine').err
    assert ROWS_MODEL in cli('zoo', 'get', 'nothing').err


def test_a_checkpoint_packs_into_a_file_that_finds_the_same(cli, trained, sample):
    run = cli('export', trained / 'last.pth', '--out', 'mine.safetensors')
    assert hashlib.sha256(Path('mine.safetensors').read_bytes()).hexdigest() in run.out
    assert_same_results(
        *(Detector(model)(sample / 'val') for model in ('mine.safetensors', trained / 'last.pth')), 2, 0.02
    )
    with pytest.raises(UserError, match='damaged or cut short'):
        Detector(write(Path('cut.safetensors'), WEIGHTS[:-100]))


def test_a_labs_model_is_downloaded_once_and_again_if_its_copy_decays(lab):
    for _ in range(2):
        assert Detector('lab_rows').classes == ['rsj']
    assert lab.requests.count('/zoo/files/rows.safetensors') == 1
    os.truncate(maizedet.zoo_get('lab_rows'), 1000)
    assert maizedet.zoo_get('lab_rows').read_bytes() == WEIGHTS


@pytest.mark.parametrize(
    ('reply', 'message'),
    [(WEIGHTS[:300_000], 'cut short'), (WEIGHTS[:-1] + b'?', 'SHA-256'), (b'', '404')],
    ids=['cut', 'corrupt', 'missing'],
)
def test_a_bad_download_leaves_nothing_in_the_cache(lab, cli, reply, message):
    lab.reply = reply
    run = cli('zoo', 'get', 'lab_rows')
    assert (run.status, message in run.err) == (1, True)
    assert not list((lab.cache / 'maizedet' / 'zoo').iterdir())


def test_a_hugging_face_location(lab, monkeypatch):
    monkeypatch.setenv('HF_ENDPOINT', lab.address)
    maizedet.zoo_get('lab_rows', index=write(Path('index.yml'), index('hf://lab/maize/rows.safetensors')))
    assert lab.requests == ['/lab/maize/resolve/main/rows.safetensors']


@pytest.mark.parametrize(
    ('content', 'message'),
    [
        (index(name='../outside'), 'may hold only'),
        (index('run.sh'), 'Weights that end in'),
        (b'Models: [{}]', 'is missing'),
        (b'[', 'not a model index'),
    ],
    ids=['name', 'suffix', 'key', 'syntax'],
)
def test_a_bad_index_is_refused(content, message):
    with pytest.raises(UserError, match=message):
        maizedet.zoo_list(index=write(Path('index.yml'), content))
