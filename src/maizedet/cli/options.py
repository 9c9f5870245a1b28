"""Options that several commands share."""

import argparse
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import maizedet

MODEL_SUFFIXES = ('.pth', '.safetensors', '.onnx')
DATA_HELP = 'a folder of labelled photos, a data.yaml or an annotation file'
MODEL_HELP = 'a checkpoint, an exported .onnx file or a zoo name'
SOURCE_HELP = "a photo, a folder, a video, or a camera's number or address"


class FormatChoices:
    """The names in a table of label formats, and ``extra`` ones.

    The table loads NumPy, so it is read only to check a value or to print this option's help.
    """

    def __init__(self, module: str, table: str, *extra: str) -> None:
        self.module, self.table, self.extra = module, table, extra

    def __iter__(self) -> Iterator[str]:
        return iter((*getattr(import_module(self.module), self.table), *self.extra))


def add_format(parser: argparse.ArgumentParser, flag: str, choices: FormatChoices, **options: Any) -> None:
    """Given to ``add_argument``, the choices would be listed at once."""
    parser.add_argument(flag, metavar='FORMAT', **options).choices = choices


def writable_formats(*extra: str) -> FormatChoices:
    return FormatChoices('maizedet.labels.writing', 'FORMATS', *extra)


def add_command(commands: Any, name: str, summary: str, run: Callable[..., int | None]) -> argparse.ArgumentParser:
    """An option that is not given is not passed, so each default stands once, in the function."""
    parser = commands.add_parser(name, help=summary, description=summary, argument_default=argparse.SUPPRESS)
    parser.set_defaults(run=run)
    return parser


def add_run_length(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--epochs', type=int, metavar='N')
    parser.add_argument('--img-size', type=int, metavar='N', help='the long side of the input, a multiple of 32')
    parser.add_argument('--batch-size', type=int, metavar='N', help='photos in a batch, in each process')
    parser.add_argument(
        '--init',
        metavar='MODEL|none',
        help='initial weights: a checkpoint, a zoo name, a YOLO11 .pt file, imagenet (the default), or none',
    )


def add_threshold(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--score-thr', type=float, metavar='X', help="the lowest score to report (default: the model's own)"
    )


def add_tiling(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--tile',
        metavar='auto|off|PIXELS',
        help='cut large photos into tiles of this side (default: auto, by evidence)',
    )
    parser.add_argument('--img-size', type=int, metavar='N', help="the input's long side (default: the model's own)")


def add_hardware(parser: argparse.ArgumentParser, devices: bool = True) -> None:
    if devices:
        parser.add_argument('--device', help='cpu, mps, cuda or cuda:N (default: a CUDA GPU if there is one)')
    parser.add_argument('--threads', type=int, metavar='N', help='CPU threads (default: one for each core)')
    add_custom_imports(parser)  # each command that has hardware to choose opens a model


def add_launcher(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--launcher', choices=('none', 'pytorch', 'slurm'), help='what started the several processes')
    parser.add_argument('--local-rank', '--local_rank', type=int, help=argparse.SUPPRESS)  # torch also sets LOCAL_RANK


def add_custom_imports(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--custom-imports',
        action='append',
        metavar='MODULE',
        help="a module of yours that registers the model's blocks",
    )


def import_custom(modules: list[str]) -> None:
    sys.path.append(str(Path.cwd()))
    for module in modules:
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            raise maizedet.UserError(f'--custom-imports {module}: {error}; put its folder in PYTHONPATH') from None


def add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--exif-frame',
        choices=('upright', 'stored'),
        help='whether EXIF-rotated photos were labelled with their orientation applied, where the labels do not say',
    )
    add_format(
        parser,
        '--label-format',
        FormatChoices('maizedet.labels.formats', 'READERS'),
        help='read only this format, where a folder has several: %(choices)s',
    )


def add_config_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action='extend',
        metavar='KEY=VALUE',
        help='override settings, such as optim_wrapper.optimizer.lr=0.002 model.scale=s',
    )


def load_torch() -> None:
    """Takes seconds, so it is done where the user can see it."""
    from maizedet.core.progress import waiting

    with waiting('loading PyTorch'):
        import_module('maizedet.engine')


def config_and_model(files: list[str], usage: str) -> tuple[str | None, str]:
    *configs, model = files
    if len(configs) > 1 or model.endswith('.py') or (configs and configs[0].endswith(MODEL_SUFFIXES)):
        raise maizedet.UserError(f'{usage}; got {" ".join(files)}')
    return configs[0] if configs else None, model


def prepared(options: dict[str, Any]) -> dict[str, Any]:
    """The parsed options as a command's function takes them."""
    options.pop('local_rank', None)
    reading = {key: options.pop(key) for key in ('exif_frame', 'label_format') if key in options}
    if reading:
        options['read_options'] = maizedet.ReadOptions(**reading)
    if 'cfg_options' in options:
        from mmengine.config import DictAction

        parsed = argparse.Namespace()
        try:
            DictAction([], 'settings')(argparse.ArgumentParser(), parsed, options['cfg_options'])
        except (ValueError, AssertionError):
            raise maizedet.UserError(
                f'--cfg-options takes KEY=VALUE pairs; got {" ".join(options["cfg_options"])}'
            ) from None
        options['cfg_options'] = parsed.settings
    return options
