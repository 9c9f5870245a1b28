"""Exact rewrites of the steps whose integer kernels are slow in ONNX Runtime."""

from copy import deepcopy

import numpy as np
import onnx
from onnx import helper, numpy_helper

STEPS = ('/channels_last', '/regrouped', '/channels_first')
ARITHMETIC, REARRANGING = ('Cast', 'Mul', 'Sub', 'QuantizeLinear'), ('Unsqueeze', 'Transpose', 'Reshape')


def with_copying_upsamples(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy with the neck's doublings as block copies. ``Resize`` would fetch each value on its own."""
    model = deepcopy(model)
    graph, nodes = model.graph, []
    graph.initializer.append(numpy_helper.from_array(np.array([1, 2, 2, 1], np.int64), 'doubling'))
    for node in graph.node:
        if node.op_type != 'Resize' or '/neck/' not in node.name:
            nodes.append(node)
            continue
        (last, regrouped, first), target = (node.output[0] + step for step in STEPS), node.output[0]
        pixels, rows, shape, doubled = (f'{target}/{step}' for step in ('pixels', 'rows', 'shape', 'doubled'))
        nodes += [
            helper.make_node('Transpose', node.input[:1], [last], last, perm=[0, 2, 3, 1]),
            helper.make_node('Concat', [last, last], [pixels], pixels, axis=3),
            helper.make_node('Concat', [pixels, pixels], [rows], rows, axis=2),
            helper.make_node('Shape', [last], [shape], shape),
            helper.make_node('Mul', [shape, 'doubling'], [doubled], doubled),
            helper.make_node('Reshape', [rows, doubled], [regrouped], regrouped),
            helper.make_node('Transpose', [regrouped], [target], first, perm=[0, 3, 1, 2]),
        ]
    used = {name for node in nodes for name in node.input}  # the runtime would warn of the scales that are left over
    del graph.node[:], graph.value_info[:]
    graph.node.extend(node for node in nodes if node.op_type != 'Constant' or node.output[0] in used)
    return model


def with_byte_input(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same quantised graph, in which the photo's own bytes are the first convolution's integers.

    Otherwise they would become floats, be normalised and be rounded back. That tensor's range must run from black to
    white, which makes each of its levels one byte value.
    """
    graph, tensor = model.graph, 'image'
    arithmetic: list[onnx.NodeProto] = []
    while not arithmetic or arithmetic[-1].op_type != 'QuantizeLinear':
        readers = [node for node in graph.node if tensor in node.input and node.op_type != 'Shape']
        if len(readers) != 1 or readers[0].op_type not in (*ARITHMETIC, *REARRANGING):
            return model
        arithmetic += readers * (readers[0].op_type in ARITHMETIC)
        tensor = readers[0].output[0]
    for node in arithmetic:
        node.op_type = 'Identity'
        del node.input[1:], node.attribute[:]
    used = {name for node in graph.node for name in node.input}
    kept = [constant for constant in graph.initializer if constant.name in used]
    nodes = [node for node in graph.node if node.op_type != 'Constant' or node.output[0] in used]
    del graph.initializer[:], graph.node[:], graph.value_info[:]
    graph.initializer.extend(kept)
    graph.node.extend(nodes)
    return model
