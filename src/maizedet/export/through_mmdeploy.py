"""Exporting with mmdeploy 1.3.1."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope

from maizedet.core.errors import UserError
from maizedet.core.shipped import shipped_folder
from maizedet.runtime import ModelInfo

from .graph import quiet_tracing

REWRITTEN_PACKAGES = 'copy', 'maizedet', 'mmcv', 'mmdeploy', 'mmdet', 'mmengine', 'mmrotate', 'torch'


def keeps_all_candidates(config: Config) -> bool:
    return config.codebase_config.post_processing.pre_top_k <= 0


@contextmanager
def _torchscript_exporter() -> Iterator[None]:
    """mmdeploy predates dynamo as PyTorch's default exporter, and has no way to choose the older one."""
    original = torch.onnx.export
    torch.onnx.export = partial(original, dynamo=False)
    try:
        yield
    finally:
        torch.onnx.export = original


def _mend_rewriter() -> None:
    """mmdeploy imports by ``exec`` and then uses the name in ``eval``, which today's Python no longer allows."""
    from mmdeploy.core.rewriters import function_rewriter, rewriter_utils

    for module in (function_rewriter, rewriter_utils):
        vars(module).update({name: sys.modules[name] for name in REWRITTEN_PACKAGES if name in sys.modules})


def trace_with_mmdeploy(model: Any, info: ModelInfo, config: Config) -> tuple[onnx.ModelProto, ModelInfo]:
    """The graph, and the description that fits it: a static graph takes one square shape, and none gives features."""
    if not find_spec('mmdeploy'):
        raise UserError(
            'a deploy config needs mmdeploy, without the upstream mmengine that it asks for. Run:\n'
            f'  pip install --no-deps -r {shipped_folder() / "requirements" / "mmdeploy.txt"}'
        )
    from mmdeploy.apis.core.pipeline_manager import no_mp
    from mmdeploy.apis.onnx import export
    from mmdeploy.codebase import import_codebase
    from mmdeploy.utils import get_codebase, get_dynamic_axes, get_ir_config, get_root_logger

    codebase = 'mmrotate' if info.oriented else 'mmdet'
    if get_codebase(config).value != codebase:
        kind, example = ('oriented', 'pgi_yolo') if info.oriented else ('axis-aligned', 'mpd')
        raise UserError(
            f'this model has {kind} boxes; use a deploy config for {codebase}, such as {example}_onnxruntime_static'
        )
    settings = get_ir_config(config)
    if settings.get('input_shape'):
        raise UserError(f'{config.filename}: input_shape follows the model; leave it None, and use --img-size')
    axes = get_dynamic_axes(config, [*settings.input_names, *settings.output_names])
    info = replace(info, square=not axes, feature_summary=None)
    side = info.letterbox((1, 1)).input_size[0]

    get_root_logger().setLevel('ERROR')
    # mmdeploy makes its codebase the process's default scope, and importing that prints of datasets that we do not use.
    older_exporter = _torchscript_exporter()
    own_scope = DefaultScope.overwrite_default_scope('maizedet')
    with TemporaryDirectory() as scratch, quiet_tracing(), older_exporter, own_scope, no_mp(), redirect_stdout(None):
        import_codebase(get_codebase(config), config.codebase_config.module)
        _mend_rewriter()
        export(
            model,
            torch.zeros(1, 3, side, side),
            str(Path(scratch, 'end2end')),
            backend=config.backend_config.type,
            context_info={'deploy_cfg': config},
            input_names=settings.input_names,
            output_names=settings.output_names,
            opset_version=settings.opset_version,
            dynamic_axes=axes,
            keep_initializers_as_inputs=False,
        )
        return onnx.load(Path(scratch, 'end2end.onnx')), info
