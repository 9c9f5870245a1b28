"""``maizedet doctor``."""

import platform
import re
import sys
from dataclasses import dataclass, field
from importlib import import_module, metadata
from importlib.util import find_spec

from maizedet.core.errors import counted
from maizedet.core.shell import command_line
from maizedet.core.shipped import shipped_folder
from maizedet.version import __version__

# Each maintained release, and the upstream distributions that install files under the same import name.
FORKS = {
    'onedl-mmengine': ('mmengine', 'mmengine-lite'),
    'onedl-mmcv': ('mmcv', 'mmcv-full', 'mmcv-lite'),
    'onedl-mmdetection': ('mmdet',),
    'onedl-mmrotate': ('mmrotate',),
}
BOARD = ('numpy', 'pillow', 'av', 'tifffile', 'imagecodecs', 'onnxruntime')
TRAINING = ('torch', 'torchvision', *FORKS, 'timm', 'onnx')
EDGE, RUNTIME = (shipped_folder() / 'requirements' / name for name in ('edge.txt', 'runtime.txt'))
INSTALL = command_line('pip', 'install', '-r', EDGE)
INSTALL_ALL = command_line('pip', 'install', '-r', EDGE, '-r', RUNTIME)


@dataclass
class Diagnosis:
    """What ``doctor`` found.

    Args:
        facts: Versions and hardware, by name.
        problems: Each problem, with its remedy.
    """

    facts: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f'{name:18} {value}' for name, value in self.facts.items()]
        return '\n'.join([*lines, *([f'problem: {problem}' for problem in self.problems] or ['no problems found'])])


def doctor() -> Diagnosis:
    """Versions, device, precision and operators. It works, and says why, where training would fail to import."""
    installed = {re.sub(r'[-_.]+', '-', found.name or '').lower(): found.version for found in metadata.distributions()}
    diagnosis = Diagnosis({'maizedet': __version__, 'python': f'{platform.python_version()} on {platform.platform()}'})
    trains = any(name in installed for name in ('torch', *FORKS))
    required = TRAINING * trains + BOARD
    diagnosis.facts['installed for'] = 'training and export' if trains else 'exported models only, as on a board'
    diagnosis.facts['configs'] = str(shipped_folder() / 'configs')
    diagnosis.facts.update({name: installed.get(name, 'missing') for name in required})
    if sys.maxsize < 2**32:
        diagnosis.problems.append('this Python is 32-bit, and ONNX Runtime needs a 64-bit system')
    for fork, upstream in FORKS.items():
        if rivals := [name for name in upstream if name in installed]:
            found = ' and '.join(f'{name} {installed[name]}' for name in rivals)
            remedy = f'\n  pip uninstall -y {" ".join(rivals)} {fork}\n  {INSTALL_ALL}'
            diagnosis.problems.append(
                f'upstream {found} conflicts with {fork}, as both own the same import name. Run:{remedy}'
            )
    if missing := [name for name in required if name not in installed]:
        diagnosis.problems.append(f'{", ".join(missing)} not installed. Run: {INSTALL_ALL if trains else INSTALL}')
    try:
        diagnosis.facts['opencv'] = import_module('cv2').__version__
        diagnosis.facts.update(_hardware() if trains else import_module('maizedet.runtime.board').conditions())
        if trains and (message := import_module('maizedet.gpu_advice').unusable_gpu_message()):
            diagnosis.problems.append(message)
    except Exception as error:  # a broken install can fail in any way
        diagnosis.problems.append(f'the libraries do not load ({type(error).__name__}: {error}); {remedy_for(error)}')
    return diagnosis


def remedy_for(error: Exception) -> str:
    if isinstance(error, ImportError) and error.name == 'cv2' and 'cannot open shared object' in str(error):
        headless = f'opencv-python-headless=={metadata.version("opencv-python-headless")}'
        return f'OpenCV has a build that needs no desktop. Run: pip install --force-reinstall --no-deps {headless}'
    if isinstance(error, ModuleNotFoundError) and error.name in BOARD:
        return f'run: {INSTALL}'
    if isinstance(error, ModuleNotFoundError) and not find_spec('torch'):
        return f'this installation only runs exported models. To train or export, run: {INSTALL_ALL}'
    return f'mend any conflict that `maizedet doctor` names, or else run: {INSTALL_ALL}'


def _hardware() -> dict[str, str]:
    import torch

    from maizedet import ops
    from maizedet.hardware import best_memory_format, best_precision, choose_device

    device = choose_device(None)
    name = torch.cuda.get_device_name(device) if device.type == 'cuda' else torch.backends.cpu.get_cpu_capability()
    served = f'not compiled, and not needed; maizedet serves {", ".join(ops.stand_in.SERVED)}'
    facts = {
        'device': f'{device} ({name}), {counted(torch.get_num_threads(), "thread")}',
        'precision': f'{best_precision(device)} for training, {str(best_memory_format(device)).removeprefix("torch.")}',
        'mmcv operators': 'compiled' if ops.COMPILED else served,
    }
    if torch.backends.mps.is_available():
        facts['Apple GPU'] = 'found; it is used only with --device mps, which is untested'
    return facts
