"""The peer's own environment. Ultralytics is AGPL, so it is never installed beside maizedet."""

import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import matplotlib

RELEASE = 'ultralytics==8.4.190'
DEFAULT_FOLDER = Path(__file__).parent / '.peer'


def peer_python(folder: Path) -> Path:
    """Makes the environment on first use, with the same torch and ONNX Runtime as ours."""
    python = folder / 'bin' / 'python'
    if any(folder.glob(f'lib/*/site-packages/{RELEASE.replace("==", "-")}.dist-info')):  # then no network is needed
        return python
    if not python.exists():
        subprocess.run([sys.executable, '-m', 'venv', folder], check=True)
    shared = 'torch', 'torchvision', 'onnx', 'onnxruntime'
    same = [f'{name}=={metadata.version(name).partition("+")[0]}' for name in shared]
    subprocess.run([python, '-m', 'pip', 'install', '--quiet', RELEASE, 'onnxslim', *same], check=True)
    return python


def peer_variables(settings_folder: Path) -> dict[str, str]:
    """Keeps it offline, with its settings apart from the user's and a font that it would otherwise download."""
    (settings_folder / 'Ultralytics').mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(matplotlib.get_data_path(), 'fonts/ttf/DejaVuSans.ttf'), settings_folder / 'Ultralytics/Arial.ttf')
    return {**os.environ, 'YOLO_OFFLINE': '1', 'YOLO_AUTOINSTALL': 'false', 'YOLO_CONFIG_DIR': str(settings_folder)}
