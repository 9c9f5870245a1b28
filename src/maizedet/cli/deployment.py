"""``export``, ``bench`` and ``zoo``."""

from typing import Any

import maizedet

from .options import (
    DATA_HELP,
    MODEL_HELP,
    SOURCE_HELP,
    add_command,
    add_hardware,
    add_reading,
    add_threshold,
    config_and_model,
    load_torch,
    prepared,
)


def add_commands(commands: Any) -> None:
    parser = add_command(commands, 'export', 'write a model as one ONNX file, checked against PyTorch', _export)
    parser.add_argument(
        'files',
        nargs='+',
        metavar='[DEPLOY_CONFIG] MODEL',
        help='a checkpoint or zoo name; a deploy config before it exports through mmdeploy',
    )
    parser.add_argument('--out', required=True, metavar='FILE.onnx', help='or FILE.safetensors, for a zoo')
    parser.add_argument(
        '--layout', choices=('yolo',), help='the fixed shape that tools for YOLO11 expect, and a YAML for X-AnyLabeling'
    )
    parser.add_argument('--int8', action='store_true', help='quantise, if that loses at most 1 point of mAP50-95')
    parser.add_argument('--data', metavar='DIR', help=f'{DATA_HELP}, to calibrate on and to check accuracy')
    parser.add_argument(
        '--img-size', type=int, metavar='N', help="the input's long side (default: the model's; a far one needs --data)"
    )
    add_reading(parser)
    add_hardware(parser, devices=False)

    parser = add_command(commands, 'bench', 'time each stage from file to boxes', _bench)
    parser.add_argument('model', metavar='MODEL', help=MODEL_HELP)
    parser.add_argument('source', nargs='?', metavar='SOURCE', help=f'{SOURCE_HELP} (default: a synthetic photo)')
    parser.add_argument('--runs', type=int, metavar='N', help='timed calls after the first (default: 50)')
    add_threshold(parser)
    add_hardware(parser)

    zoo = commands.add_parser('zoo', help='list and get trained models').add_subparsers(
        metavar='COMMAND', required=True
    )
    listing = add_command(zoo, 'list', 'list the trained models', _list)
    getting = add_command(zoo, 'get', "fetch a model's weights and print their path", _get)
    getting.add_argument('name', metavar='NAME')
    getting.add_argument('--out', metavar='DIR', help='copy the weights into this folder')
    for parser in (listing, getting):
        parser.add_argument('--index', metavar='FILE|URL', help="a lab's own model index (default: $MAIZEDET_ZOO)")


def _export(files: list[str], **options: Any) -> None:
    config, model = config_and_model(files, 'export takes [DEPLOY_CONFIG] MODEL --out FILE.onnx')
    load_torch()
    print(maizedet.export_model(model, deploy_config=config, **prepared(options)))


def _bench(**options: Any) -> None:
    print(maizedet.bench(**options))


def _list(**options: Any) -> None:
    from maizedet.reports.tables import zoo_table

    print(zoo_table(maizedet.zoo_list(**options)))


def _get(**options: Any) -> None:
    print(maizedet.zoo_get(**options))
