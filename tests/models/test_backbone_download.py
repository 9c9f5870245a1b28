"""A backbone's weights from a Hugging Face mirror, here one on loopback."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import safetensors.torch
import timm
from torch.testing import assert_close

NETWORK = 'mobilenetv3_small_050'
DOWNLOAD = f"""
import safetensors.torch
from maizedet.models import TimmBackbone
backbone = TimmBackbone('{NETWORK}')
backbone.init_weights()
safetensors.torch.save_file(backbone.network.state_dict(), 'loaded.safetensors')
"""


@pytest.fixture
def published():
    return timm.create_model(NETWORK).state_dict()


@pytest.fixture
def mirror(published):
    content = safetensors.torch.save(published)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.path.endswith('/model.safetensors') else 404)
            self.send_header('X-Repo-Commit', 40 * 'a')
            self.send_header('ETag', f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header('Content-Length', str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(('127.0.0.1', 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f'http://127.0.0.1:{server.server_port}'
        server.shutdown()


def test_weights_arrive_from_a_mirror_under_timeouts_of_years(mirror, published, tmp_path):
    variables = {
        **{name: value for name, value in os.environ.items() if not name.startswith('HF_')},
        'HF_ENDPOINT': mirror,
        'HF_HOME': str(tmp_path),
        'HF_HUB_ETAG_TIMEOUT': '1500000000',
        'HF_HUB_DOWNLOAD_TIMEOUT': '1500000000',
        'no_proxy': '127.0.0.1',
    }
    # The hub's client reads these once, on import.
    run = subprocess.run([sys.executable, '-c', DOWNLOAD], env=variables, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert_close(safetensors.torch.load_file('loaded.safetensors')['conv_stem.weight'], published['conv_stem.weight'])
