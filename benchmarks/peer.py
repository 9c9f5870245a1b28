"""The peer's own environment. Ultralytics is AGPL, so it is never installed beside maizedet."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import matplotlib

RELEASE = 'ultralytics==8.4.190'
DEFAULT_FOLDER = Path(__file__).parent / '.peer'


def peer_python(folder: Path) -> Path:
    """Makes the environment on first use, which borrows our torch and ONNX Runtime."""
    python = folder / 'bin' / 'python'
    if any(folder.glob(f'lib/*/site-packages/{RELEASE.replace("==", "-")}.dist-info')):  # then no network is needed
        return python
    if not python.exists():
        subprocess.run([sys.executable, '-m', 'venv', folder], check=True)
    (packages,) = folder.glob('lib/*/site-packages')
    (packages / 'borrowed.pth').write_text(sysconfig.get_path('purelib'), encoding='utf-8')
    subprocess.run([python, '-m', 'pip', 'install', '--quiet', RELEASE, 'onnxslim', 'openvino', 'nncf'], check=True)
    return python


def peer_variables(settings_folder: Path) -> dict[str, str]:
    """Keeps it offline, with its settings apart from the user's and a font that it would otherwise download."""
    (settings_folder / 'Ultralytics').mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(matplotlib.get_data_path(), 'fonts/ttf/DejaVuSans.ttf'), settings_folder / 'Ultralytics/Arial.ttf')
    offline = {'YOLO_OFFLINE': '1', 'YOLO_AUTOINSTALL': 'false', 'CI': 'true'}  # the last stops OpenVINO's telemetry
    return {**os.environ, **offline, 'YOLO_CONFIG_DIR': str(settings_folder)}
