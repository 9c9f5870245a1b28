"""Checkpoints of format version 1, as version 2 holds them."""

import copy
import re
from typing import Any

from mmengine.config import Config

from maizedet.core.nested import dictionaries, of_type, type_name
from maizedet.core.shipped import shipped_folder
from maizedet.registry import MODELS

from .description import Description, describe

# Version 1 kept these models' settings in its code. They now stand in the shipped configs.
BASELINES = {
    'FasterRCNNBaseline': 'faster_rcnn',
    'SSDBaseline': 'ssd',
    'RTMDetRBaseline': 'rtmdet_r',
    'RT-DETR': 'rt_detr',
    'DEIMv2': 'deim',
}
# Switches for older forms of the losses. They never affected prediction.
RETIRED_SETTINGS = ('long_side_targets', 'turned_distances', 'variance_floor', 'grow_small_targets')


def from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """What resuming needs is only set apart here: ``training.version_1`` converts it, with the run's config."""
    old, training = content['model'], content['training']
    if training:
        training = {'version_1': {**training, 'weights': renamed_weights(training['weights'], old)}}
    state_dict = renamed_weights(content['state_dict'], old)
    return {**content, 'model': model_from_version_1(old), 'state_dict': state_dict, 'training': training}


def renamed_weights(weights: dict[str, Any], old: Description) -> dict[str, Any]:
    pattern, replacement = (r'^network\.', '') if old['type'] in BASELINES else (r'^head\.', 'bbox_head.')
    return {re.sub(pattern, replacement, name): value for name, value in weights.items()}


def baseline_name(old: Description) -> str | None:
    """The shipped config that now describes this model, if it is another library's."""
    return BASELINES.get(old.get('network') or old['type'])


def model_from_version_1(old: Description) -> Description:
    name = baseline_name(old)
    return _baseline(old, name) if name else _yolo(old)


def _yolo(old: Description) -> Description:
    model = copy.deepcopy(old)
    for settings in dictionaries(model):
        for key in RETIRED_SETTINGS:
            settings.pop(key, None)
    head = model.pop('head')
    coder, assigner = dict(head.pop('coder')), head.pop('assigner')
    if type_name(coder) == 'UprightCoder':
        coder['type'] = 'AxisAlignedCoder'
    if type_name(model['backbone']) == 'TimmBackbone' and type_name(model['neck']) == 'EdgeNeck':
        model.pop('scale', None)  # it had no effect
    if type_name(assigner) == 'TaskAlignedAssigner':
        assigner = {**assigner, 'type': 'BatchTaskAlignedAssigner'}
    head.pop('naming_loss_weight', None)
    head.update(bbox_coder=coder, loss_bbox=head.pop('loss_box'))
    head['loss_cls'] = {'type': 'SoftLabelBCELoss', 'loss_weight': head.pop('class_loss_weight', 0.5)}
    nms = {'iou_threshold': 0.5 if type_name(coder) == 'OrientedCoder' else 0.7}
    return {**model, 'bbox_head': head, 'train_cfg': {'assigner': assigner}, 'test_cfg': {'nms': nms}}


def _baseline(old: Description, name: str) -> Description:
    config = Config.fromfile(shipped_folder() / 'configs' / 'baselines' / f'{name}.py')
    model = describe(config.model.to_dict(), config.default_scope)
    head = model.get('bbox_head') or model.get('roi_head', {}).get('bbox_head') or model
    head['num_classes'] = old['head']['num_classes']
    for backbone in of_type(model, 'TimmBackbone'):
        backbone['name'] = old['backbone']['name']
        widths = list(MODELS.build(backbone).out_channels) if 'neck' in model else []
        if name == 'ssd':
            model['neck']['out_channels'] = head['in_channels'] = [*widths, *head['in_channels'][3:]]
        if widths:
            model['neck']['in_channels'] = widths
    if name == 'faster_rcnn':
        regions = old.get('regions', 512)
        model['rpn_head']['anchor_generator']['scales'] = [old.get('anchor_scale', 8)]
        model['train_cfg']['rcnn']['sampler']['num'] = regions
        model['train_cfg']['rpn_proposal']['max_per_img'] = model['test_cfg']['rpn']['max_per_img'] = 2 * regions
    return model
