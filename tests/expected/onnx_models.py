"""Writes models/: the ONNX files that tests/bridges/onnx loads, and in values.safetensors what they must give.

older.onnx and newer.onnx are one network as PyTorch's two exporters write it, with PyTorch's results. operators.onnx
has an output for each of the nodes below, with ONNX Runtime's results. squeeze.onnx has the one If that is supported.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional as F

FOLDER = Path(__file__).parent / "models"

CONSTANTS = {
    "kernel": np.linspace(-1, 1, 24, dtype="f").reshape(2, 2, 2, 3) ** 3,
    "pair": np.array([0.5, 2], "f"),
    "slopes": np.array([[[0.5]], [[-2]]], "f"),
    "row": np.linspace(1, 2, 5, dtype="f"),
    "matrix": np.linspace(-1, 1, 120, dtype="f").reshape(40, 3) ** 3,
    "half": np.array(0.5, "f"),
    "scales": np.array([1, 1, 0.6, 1.5], "f"),
    "theta": np.array([[[1, 0.5, 0.1], [-0.3, 1.2, 0]]], "f"),
    "sizes": np.array([1, 2, 3, 7]),
    "pads": np.array([0, 0, 1, 3, 0, 0, 2, -1]),
    "axes": np.array([-1, 2]),
    "starts": np.array([-1, 1]),
    "ends": np.array([-(2**63), 2**63 - 1]),
    "steps": np.array([-2, 2]),
    "repeats": np.array([1, 1, 2, 1]),
    "places": np.array([[0, 1, -1], [0, 0, 2]]),
    "one": np.array(1),
    "two": np.array([2]),
}

# The operator, its inputs, and its attributes. x is (1, 2, 4, 5), and a number is the output of that earlier row.
NODES: list[tuple[str, str, dict[str, Any]]] = [
    ("Flatten", "x", {}),
    ("Abs", "x", {}),
    ("AffineGrid", "theta sizes", {}),
    ("GatherND", "x places", {}),
    ("Greater", "x half", {}),
    ("Concat", "x x", {"axis": 1}),
    ("ArgMax", "x", {"axis": 2, "select_last_index": 1}),
    ("Gemm", "0 matrix half", {"alpha": 2.0, "beta": 3.0}),
    ("GridSample", "x 2", {"padding_mode": "reflection"}),
    ("ScatterND", "1 places 3", {}),
    ("ScatterND", "x places 3", {"reduction": "add"}),
    ("GatherElements", "1 6", {"axis": 2}),
    ("Where", "4 x row", {}),
    ("DepthToSpace", "5", {"blocksize": 2}),
    ("DepthToSpace", "5", {"blocksize": 2, "mode": "CRD"}),
    ("Pow", "1 x", {}),
    ("Conv", "x kernel pair", {"auto_pad": "SAME_LOWER", "strides": [1, 2]}),
    ("Conv", "x kernel", {"pads": [2, 0, 0, 1], "dilations": [2, 1]}),
    ("ConvTranspose", "x kernel pair", {"strides": [2, 3], "output_padding": [1, 2], "pads": [1, 0, 0, 1]}),
    ("ConvTranspose", "x kernel", {"strides": [2, 2], "output_shape": [7, 10], "group": 2}),
    ("ConvTranspose", "x kernel", {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
    ("MaxPool", "x", {"kernel_shape": [2, 3], "pads": [0, 2, 1, 0], "strides": [2, 2], "ceil_mode": 1}),
    ("MaxPool:1", "x", {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 2]}),
    ("AveragePool", "x", {"kernel_shape": [2, 2], "auto_pad": "SAME_LOWER"}),
    ("AveragePool", "x", {"kernel_shape": [2, 2], "pads": [1, 0, 0, 1], "dilations": [1, 2], "count_include_pad": 1}),
    ("GlobalMaxPool", "x", {}),
    ("BatchNormalization", "x pair pair pair pair", {"epsilon": 0.1}),
    ("GroupNormalization", "x pair pair", {"num_groups": 1}),
    ("LayerNormalization", "x row row", {"axis": 3}),
    ("LpNormalization", "x", {"p": 1, "axis": 2}),
    ("Resize", "x - scales", {}),
    ("Resize", "x - scales", {"mode": "linear", "antialias": 1}),
    ("Resize", "x - - sizes", {"mode": "cubic", "exclude_outside": 1, "cubic_coeff_a": -0.5}),
    ("Resize", "x - - sizes", {"mode": "linear", "coordinate_transformation_mode": "asymmetric"}),
    ("Pad", "x pads half", {}),
    ("Pad", "x pads", {"mode": "reflect"}),
    ("Pad", "x pads", {"mode": "edge"}),
    ("Slice", "x starts ends axes steps", {}),
    ("Gather", "x places", {"axis": 3}),
    ("Split:1", "x", {"axis": 3, "num_outputs": 2}),
    ("Tile", "x repeats", {}),
    ("Trilu", "x one", {}),
    ("TopK:1", "x two", {"largest": 0}),
    ("CumSum", "x one", {"exclusive": 1, "reverse": 1}),
    ("Einsum", "x x", {"equation": "...ij,...kj->...ki"}),
    ("Mod", "x row", {"fmod": 1}),
    ("Div", "sizes two", {}),
    ("Clip", "x - half", {}),
    ("PRelu", "x slopes", {}),
    ("Gelu", "x", {"approximate": "tanh"}),
    ("LogSoftmax", "x", {"axis": 1}),
    *[(f"Reduce{kind}", "x axes", {"keepdims": 0}) for kind in ("L1", "L2", "LogSumExp", "Min", "Prod", "SumSquare")],
    *[(op, "x", {}) for op in ("Ceil", "Celu", "Erf", "HardSigmoid", "HardSwish", "Mish", "Selu", "Sign", "Softsign")],
]


class Network(nn.Module):
    """It has each pattern that loading fuses, arithmetic on shapes, and two inputs and outputs."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv3d(1, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.ReLU())
        self.down = nn.Sequential(nn.Conv3d(4, 4, 2, 2), nn.GELU(), nn.InstanceNorm3d(4, affine=True), nn.LeakyReLU())
        self.up = nn.Sequential(nn.ConvTranspose3d(8, 2, 1), nn.BatchNorm3d(2), nn.SiLU())
        self.head = nn.Linear(4, 3)

    def forward(self, image: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
        skip = self.stem(image)
        deep = self.down(skip)
        resized = F.interpolate(deep, size=skip.shape[2:], mode="trilinear")
        return self.up(torch.cat([resized, skip], 1)), self.head(deep.amax((2, 3, 4)).view(image.size(0), -1) + shift)


def export_network() -> dict[str, Tensor]:
    net = Network()
    examples = (torch.randn(2, 1, 6, 8, 10), torch.randn(2, 4))
    with torch.no_grad():
        for parameter in net.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
        net(*examples)  # moves the running statistics
    net.eval()

    names = {"input_names": ["image", "shift"], "output_names": ["mask", "scores"]}
    axes = {"image": {0: "n", 2: "d", 3: "h", 4: "w"}, "shift": {0: "n"}}
    torch.onnx.export(net, examples, FOLDER / "older.onnx", dynamo=False, opset_version=11, dynamic_axes=axes, **names)
    free = {name: dict.fromkeys(each, torch.export.Dim.AUTO) for name, each in axes.items()}
    newer = torch.onnx.export(net, examples, dynamo=True, dynamic_shapes=free, verbose=False, **names).model_proto
    for node in newer.graph.node:
        del node.metadata_props[:]  # stack traces
    (FOLDER / "newer.onnx.data").unlink(missing_ok=True)
    onnx.save(newer, FOLDER / "newer.onnx", save_as_external_data=True, location="newer.onnx.data", size_threshold=256)

    image, shift = torch.randn(1, 1, 5, 4, 7, requires_grad=True), torch.randn(1, 4)
    mask, scores = net(image, shift)
    (mask.square().sum() + scores.sum()).backward()
    return {
        "image": image.detach(),
        "shift": shift,
        "mask": mask.detach(),
        "scores": scores.detach(),
        "dimage": image.grad,
        "dstem.0.weight": net.stem[0].weight.grad,
    }


class Squeeze(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.squeeze(1)


def export_squeeze() -> None:
    free = {"input_names": ["x"], "dynamic_axes": {"x": {1: "c"}}}
    torch.onnx.export(Squeeze(), (torch.ones(2, 1),), FOLDER / "squeeze.onnx", dynamo=False, **free)


def export_operators() -> dict[str, Tensor]:
    nodes = []
    names: list[str] = []
    for word, inputs, attributes in NODES:
        op, _, place = word.partition(":")
        given = [names[int(name)] if name.isdigit() else name.strip("-") for name in inputs.split()]
        names.append(f"{op}_{len(names)}")
        nodes.append(helper.make_node(op, given, [f"before_{names[-1]}"] * len(place) + names[-1:], **attributes))
    x = torch.randn(1, 2, 4, 5)
    graph = helper.make_graph(
        nodes,
        "operators",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, x.shape)],
        [helper.make_empty_tensor_value_info(name) for name in names],
        [numpy_helper.from_array(value, name) for name, value in CONSTANTS.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    results = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x.numpy()})
    for output, result in zip(model.graph.output, results, strict=True):
        output.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(result.dtype)
    onnx.save(model, FOLDER / "operators.onnx")
    return {"x": x} | {name: torch.tensor(result).float() for name, result in zip(names, results, strict=True)}


if __name__ == "__main__":
    torch.manual_seed(0)
    export_squeeze()
    save_file(export_network() | export_operators(), FOLDER / "values.safetensors")
