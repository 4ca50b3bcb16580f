"""Times published networks, loaded from ONNX, in voxgrad, ONNX Runtime and OpenVINO.

    python bench/imported.py build/bin/imported

It needs an idle machine, and a Python with torch, onnx, onnxruntime, openvino, monai, einops and
dynamic-network-architectures. Each job is a process of its own that imports only what it needs, because memory is
measured.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from compare import Result, heading, processor, row, run
from timing import median_ms

NETWORKS = ["nnU-Net", "SegResNet", "MedNeXt", "SwinUNETR", "MeshNet"]
PEERS = ["ONNX Runtime", "OpenVINO"]
THREADS = int(os.environ.get("OMP_NUM_THREADS", os.cpu_count() or 1))


def export(name: str, path: str, size: str) -> float:
    import torch
    from dynamic_network_architectures.architectures.unet import PlainConvUNet
    from monai.networks.nets import MedNeXt, SegResNet, SwinUNETR
    from torch import nn

    stages = {  # as nnU-Net plans them for a patch of 64 voxels
        "input_channels": 1,
        "num_classes": 3,
        "n_stages": 5,
        "features_per_stage": [32, 64, 128, 256, 320],
        "kernel_sizes": 3,
        "strides": [1, 2, 2, 2, 2],
        "conv_op": nn.Conv3d,
        "conv_bias": True,
        "norm_op": nn.InstanceNorm3d,
        "norm_op_kwargs": {"affine": True},
        "nonlin": nn.LeakyReLU,
    }
    if name == "nnU-Net":
        net = PlainConvUNet(n_conv_per_stage=2, n_conv_per_stage_decoder=2, **stages)
    elif name == "SegResNet":
        net = SegResNet(init_filters=16, out_channels=3)
    elif name == "MedNeXt":
        net = MedNeXt(out_channels=3, kernel_size=3, use_residual_connection=True)
    elif name == "SwinUNETR":
        net = SwinUNETR(1, 3, feature_size=24)
    else:  # five channels and growing dilations, with no pooling
        net = nn.Sequential()
        for dilation in (1, 2, 4, 8, 16, 8, 4, 2, 1):
            net.extend([nn.Conv3d(5 if len(net) else 1, 5, 3, padding=dilation, dilation=dilation), nn.ReLU()])
        net.append(nn.Conv3d(5, 3, 1))
    torch.onnx.export(net.eval(), (torch.randn(1, 1, *[int(size)] * 3),), path, input_names=["x"], dynamo=False)
    return 0


def time_peer(peer: str, path: str, size: str) -> float:
    import numpy as np

    x = np.random.default_rng(0).standard_normal((1, 1, *[int(size)] * 3), np.float32)
    if peer == "ONNX Runtime":
        import onnxruntime

        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = THREADS
        session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
        return median_ms(lambda: session.run(None, {"x": x}))

    import openvino

    hints = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": THREADS}
    model = openvino.Core().compile_model(path, "CPU", hints)
    return median_ms(lambda: model(x, share_inputs=True, share_outputs=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built imported.cpp")
    parser.add_argument("--size", default="64", help="of the patch, along each axis; a multiple of 32")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    print(f"{processor()}, {THREADS} threads, patches of {args.size}^3")
    heading("network", "ms", "MB", *(f"{peer} {unit}" for peer in PEERS for unit in ("ms", "MB")), "speed", "memory")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.onnx"

        def job(name: str) -> Result:
            return run([sys.executable, "-Wignore", __file__, "--job", name, model, args.size], {})

        for name in NETWORKS:
            job(name)
            peers = {peer: job(peer) for peer in PEERS}
            fastest = min(PEERS, key={peer: result.ms for peer, result in peers.items()}.__getitem__)
            rounds = [(run([args.program, model], {}), job(fastest)) for _ in range(args.rounds)]
            ours, peers[fastest] = sorted(rounds, key=lambda both: both[1].ms / both[0].ms)[args.rounds // 2]
            cells = [f"{number:.0f}" for result in (ours, *peers.values()) for number in (result.ms, result.megabytes)]
            best = peers[fastest]
            row(name, *cells, f"{best.ms / ours.ms:.1f}x", f"{ours.megabytes / best.megabytes:.2f}x")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--job"]:
        print((time_peer if sys.argv[2] in PEERS else export)(*sys.argv[2:]))
    else:
        main()
