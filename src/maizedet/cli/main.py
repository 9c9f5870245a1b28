"""Runs a command, and turns a user's mistake into a short message."""

import argparse
import io
import os
import platform
import signal
import sys
from collections.abc import Sequence

from maizedet.core.errors import UserError, brief
from maizedet.version import __version__

from . import data, deployment, evaluation, experiments, field, prediction, survey, training
from .options import import_custom

INTERRUPTED = 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog='maizedet', description='PGi-YOLO and YOLOv11-MPD: detectors for maize.')
    parser.add_argument('--version', action='version', version=f'maizedet {__version__}')
    commands = parser.add_subparsers(title='commands', metavar='COMMAND', required=True)
    for group in (training, evaluation, prediction, survey, experiments, deployment, field, data):
        group.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows gives a pipe a code page that may lack a name's letters. A terminal that does must not stop us.
            stream.reconfigure(encoding=None if stream.isatty() else 'utf-8', errors='backslashreplace')
    os.environ.setdefault('OPENCV_LOG_LEVEL', 'OFF')  # our own message names the file and the cause
    parser = build_parser()
    if not (sys.argv[1:] if arguments is None else arguments):
        parser.print_help()
        return 0
    parsed, stray = parser.parse_known_args(arguments)
    options = vars(parsed)
    # argparse ends a list of positionals at the first option, so `test CONFIG --data D MODEL` leaves MODEL over.
    unknown = [word for word in stray if word.startswith('-')]
    if unknown:
        parser.error(f'there is no option {unknown[0]} here; add --help to see those that there are')
    elif stray and 'files' in options:
        options['files'] += stray
    elif stray:
        hint = 'in train and study the dataset goes after --data'
        if 'source' in options:
            hint = 'for several photos, name their folder'
        parser.error(f'left over: {brief(stray)}. A path with spaces needs quotes, and {hint}')

    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if 'custom_imports' in options:
            import_custom(options.pop('custom_imports'))
        return options.pop('run')(**options) or 0
    except UserError as error:
        return _fail(str(error))
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        may_be_held = isinstance(error, PermissionError) and platform.system() == 'Windows'
        hint = '. If another program has it open, close it there and run this again' * may_be_held
        return _fail(f'{error.filename}: {error.strerror}{hint}' if error.filename else str(error))
    except ImportError as error:
        from maizedet.api.diagnosis import remedy_for

        return _fail(f'a library does not load ({error}); {remedy_for(error)}')
    except KeyboardInterrupt as interrupt:
        print(str(interrupt) or 'stopped', file=sys.stderr)
        return INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _fail(message: str) -> int:
    print(f'error: {message}', file=sys.stderr)
    return 1
