"""Exact rewrites of the steps whose integer kernels are slow in ONNX Runtime."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

STEPS = ('/channels_last', '/regrouped', '/channels_first')
ARITHMETIC, REARRANGING = ('Cast', 'Mul', 'Sub', 'QuantizeLinear'), ('Unsqueeze', 'Transpose', 'Reshape')


def with_wide_stem(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy in which a plain 3 x 3 first convolution with stride 2 reads four pixels as one, and gives two.

    The fast kernels need the input channels in fours, and a photo has three. Reading twelve costs no copy.
    """
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    graph, tensors = copy.graph, {tensor.name: tensor for tensor in copy.graph.initializer}
    nodes = list(graph.node)
    conv = next(node for node in nodes if node.op_type == 'Conv')
    settings = {attribute.name: helper.get_attribute_value(attribute) for attribute in conv.attribute}
    plain = {'dilations': [1, 1], 'group': 1, 'kernel_shape': [3, 3], 'pads': [1] * 4, 'strides': [2, 2]}
    if settings != plain or len(conv.input) < 3 or not set(conv.input[1:]) <= tensors.keys():
        return copy

    weight, bias = (numpy_helper.to_array(tensors[name]) for name in conv.input[1:])
    wide = np.zeros((2, len(weight), 4, 3, 3, 2), np.float32)
    for pixel, tap in np.ndindex(2, 3):
        block, slot = divmod(2 * pixel + tap + 3, 4)  # among the eight pixels of the block before and its own
        wide[pixel, :, slot, :, :, block] = weight[..., tap]
    for name, values in zip(conv.input[1:], (wide.reshape(-1, 12, 3, 2), np.tile(bias, 2)), strict=True):
        tensors[name].CopyFrom(numpy_helper.from_array(values, name))
    del conv.attribute[:]
    conv.attribute.extend([helper.make_attribute('strides', [2, 1]), helper.make_attribute('pads', [1, 1, 1, 0])])

    # A ReLU stays next to the convolution, which absorbs it.
    last = next((node for node in nodes if node.op_type == 'Relu' and node.input[0] == conv.output[0]), conv)
    source, target = conv.input[0], last.output[0]
    conv.input[0], last.output[0] = f'{source}/wide', f'{target}/wide'
    after = nodes.index(last) + 1
    nodes[after:after] = _regrouped(graph, last.output[0], target, len(weight))
    before = nodes.index(conv)
    nodes[before:before] = _regrouped(graph, source, conv.input[0], 12)
    del graph.node[:], graph.value_info[:]
    graph.node.extend(nodes)
    return copy


def _regrouped(graph: onnx.GraphProto, source: str, target: str, channels: int) -> list[onnx.NodeProto]:
    """Reads each row with another number of channels. The two transposes cancel against the runtime's own."""
    shape, (last, regrouped, first) = f'{target}/shape', (target + step for step in STEPS)
    graph.initializer.append(numpy_helper.from_array(np.array([0, 0, -1, channels], np.int64), shape))
    return [
        helper.make_node('Transpose', [source], [last], last, perm=[0, 2, 3, 1]),
        helper.make_node('Reshape', [last, shape], [regrouped], regrouped),
        helper.make_node('Transpose', [regrouped], [target], first, perm=[0, 3, 1, 2]),
    ]


def with_copying_upsamples(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same graph, with the neck's doublings as block copies. ``Resize`` would fetch each value on its own."""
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
    del graph.node[:]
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
