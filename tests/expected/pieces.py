"""Writes pieces.safetensors: what PyTorch, MONAI and scikit-learn give for `sort`, the scores, `MultiheadAttention`,
`Embedding` and `AveragedModel`. The tests of those in tests/ops and tests/layers read it.
"""

from pathlib import Path
from typing import Any

import torch
from monai.metrics import PSNRMetric, SSIMMetric, compute_roc_auc
from safetensors.torch import save_file
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

stored: dict[str, Tensor] = {}


def store(case: str, /, **tensors: Tensor) -> None:
    for name, value in tensors.items():
        stored[f"{case}/{name}"] = value.detach().clone().contiguous()


def store_gradients(case: str, layer: nn.Module, y: Tensor) -> None:
    dy = torch.randn_like(y)
    y.backward(dy)
    store(case, y=y, dy=dy)
    store(f"{case}/state", **layer.state_dict())
    store(f"{case}/grad", **{name: parameter.grad for name, parameter in layer.named_parameters()})


def sorting() -> None:
    x = torch.randint(5, (3, 7)).float()
    x[1, 2] = torch.nan
    up, down = x.sort(stable=True), x.sort(dim=0, descending=True, stable=True)
    store("sort", x=x, up=up.values, up_indices=up.indices.int(), down=down.values, down_indices=down.indices.int())


def roc_auc() -> None:
    """The scores are coarse, so that many are tied."""
    classes = torch.randint(3, (40,))
    hot = F.one_hot(classes)
    scores = (torch.randint(3, (40, 3)) + hot).float().softmax(1).round(decimals=6)
    areas = [roc_auc_score(hot[:, 1], scores[:, 1]), roc_auc_score(classes, scores, multi_class="ovr")]
    assert abs(areas[1] - compute_roc_auc(scores, hot)) < 1e-9
    store("roc_auc", scores=scores, classes=classes.int(), areas=torch.tensor(areas, dtype=torch.float64))


def similarity() -> None:
    truth = F.avg_pool3d(torch.randint(256, (2, 2, 12, 13, 14)).float(), 2, 1).byte()
    noisy = (truth + torch.randn(truth.shape) * torch.tensor([8, 30]).view(2, 1, 1, 1, 1)).clamp(0, 255).byte()
    a, b = noisy.float(), truth.float()
    own_window = SSIMMetric(3, 255, win_size=(1, 4, 7), kernel_sigma=2, k1=0.02, k2=0.05)
    store("similarity", noisy=noisy, truth=truth, psnr=PSNRMetric(255)(a, b)[:, 0])
    store("similarity", ssim=SSIMMetric(3)(a / 255, b / 255)[:, 0], own_window=own_window(a, b)[:, 0])


def attention(case: str, shapes: list[tuple[int, ...]], masks: dict[str, Tensor], options: dict[str, Any]) -> None:
    layer = nn.MultiheadAttention(6, 2, **options)
    for parameter in layer.parameters():
        nn.init.normal_(parameter, std=0.5)
    query, key, value = (torch.randn(shape) for shape in shapes)
    store(case, query=query, key=key, value=value, **masks)
    store_gradients(case, layer, layer(query, key, value, need_weights=False, **masks)[0])


def attentions() -> None:
    padding = torch.arange(5) >= torch.tensor([[5], [2], [4]])
    future = torch.ones(4, 5, dtype=torch.bool).triu(1)
    by_step: list[tuple[int, ...]] = [(4, 3, 6), (5, 3, 6), (5, 3, 6)]
    attention("plain", by_step, {}, {})
    attention("hidden", by_step, {"attn_mask": future, "key_padding_mask": padding}, {"bias": False})
    added = {"attn_mask": torch.randn(3 * 2, 4, 5), "key_padding_mask": torch.randn(3, 5)}
    attention("added", [(3, 4, 6), (3, 5, 2), (3, 5, 7)], added, {"kdim": 2, "vdim": 7, "batch_first": True})
    attention("unbatched", [(4, 6), (5, 6), (5, 6)], {"key_padding_mask": padding[1]}, {})


def embedding() -> None:
    layer = nn.Embedding(5, 3, padding_idx=-2)
    nn.init.normal_(layer.weight)
    indices = torch.tensor([[0, 3, 4], [4, 1, 3]])
    store("embedding", indices=indices.int())
    store_gradients("embedding", layer, layer(indices))


def average() -> None:
    net = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))
    averaged = AveragedModel(net, multi_avg_fn=get_ema_multi_avg_fn(0.9))
    for step in range(3):
        for parameter in net.parameters():
            nn.init.normal_(parameter)
        net(torch.randn(4, 3))
        averaged.update_parameters(net)
        store(f"average/{step}", **net.state_dict())
    store("average/state", **averaged.state_dict())


if __name__ == "__main__":
    for write in (sorting, roc_auc, similarity, attentions, embedding, average):
        torch.manual_seed(0)
        write()
    save_file(stored, Path(__file__).with_suffix(".safetensors"))
