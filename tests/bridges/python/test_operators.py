"""Each operator that voxgrad takes over gives PyTorch's values, gradients, strides and errors."""

import pytest
import torch
import torch.nn.functional as F
import voxgrad.torch
from torch.testing import assert_close

CONV = {"_convolution", "convolution_backward"}


def with_gradients(function, tensors, order):
    leaves = [tensor.detach().requires_grad_() for tensor in tensors]
    y = function(*leaves)
    dy = torch.randn(y.shape, generator=torch.Generator().manual_seed(1)).to(y.dtype)
    first = torch.autograd.grad(y, leaves, dy, create_graph=order > 1)
    second = torch.autograd.grad(sum(g.square().sum() for g in first), leaves[:2]) if order > 1 else ()
    return [y, *first, *second]


def check(function, *tensors, order=1, tolerance=1e-4):
    """The values are judged by float64, and the dtypes and strides by PyTorch's own kernels."""
    exact = with_gradients(function, [tensor.double() for tensor in tensors], order)
    plain = with_gradients(function, tensors, order)
    with voxgrad.torch.enabled():
        ours = with_gradients(function, tensors, order)
    for got, same, wanted in zip(ours, plain, exact, strict=True):
        assert (got.shape, got.dtype) == (same.shape, same.dtype)
        assert (got - wanted).norm() <= tolerance * wanted.norm()
    for got, same in zip(ours[:2], plain, strict=False):
        assert got.stride() == same.stride()


def channels_last(x):
    return x.to(memory_format=torch.channels_last if x.dim() == 4 else torch.channels_last_3d)


def with_gaps(x):
    return x.repeat_interleave(2, -1)[..., ::2]


@pytest.mark.parametrize("layout", [torch.clone, channels_last, with_gaps])
@pytest.mark.parametrize(
    ("op", "x", "weight", "options"),
    [
        (F.conv3d, (2, 13, 9, 10, 21), (22, 13, 3, 3, 3), dict(padding=1)),
        (F.conv3d, (1, 1, 9, 10, 11), (8, 1, 5, 3, 1), dict(stride=(2, 1, 3), padding=(2, 0, 0))),
        (F.conv3d, (2, 12, 9, 10, 11), (6, 4, 3, 3, 3), dict(dilation=2, padding=2, groups=3)),
        (F.conv3d, (2, 20, 9, 10, 11), (20, 1, 3, 3, 3), dict(padding="same", groups=20)),
        (F.conv3d, (2, 150, 9, 10, 11), (70, 150, 1, 1, 1), {}),
        (F.conv2d, (3, 16, 17, 22), (24, 16, 3, 3), dict(padding=1)),
        (F.conv2d, (3, 6, 97, 102), (9, 6, 4, 2), dict(stride=[2])),
        (F.conv_transpose3d, (2, 10, 5, 6, 7), (10, 7, 3, 3, 3), dict(stride=2, padding=1, output_padding=1)),
        (F.conv_transpose3d, (2, 10, 5, 6, 7), (10, 7, 1, 1, 1), {}),
        (F.conv_transpose2d, (2, 10, 9, 7), (10, 3, 2, 2), dict(stride=2, groups=2)),
    ],
)
def test_convolution(op, x, weight, options, layout, served):
    x, weight = layout(torch.randn(x)), layout(torch.randn(weight))
    bias = torch.randn(op(x, weight, **options).size(1))
    check(lambda *tensors: op(*tensors, **options), x, weight, bias, order=2)
    assert set(served) == CONV


def test_convolution_by_hand(served):
    voxgrad.torch.enable()
    y = F.conv3d(torch.ones(1, 1, 3, 3, 3), torch.ones(1, 1, 3, 3, 3), torch.tensor([0.5]), padding=1)
    assert [y[0, 0, 0, 0, 0], y[0, 0, 0, 0, 1], y[0, 0, 0, 1, 1], y[0, 0, 1, 1, 1]] == [8.5, 12.5, 18.5, 27.5]
    assert served


@pytest.mark.parametrize("channels", [1, 3, 32])
def test_a_box_filter_counts_a_masks_voxels_exactly(channels, served):
    mask, box = (torch.rand(1, channels, 32, 32, 32) < 0.1).float(), torch.ones(channels, channels, 3, 3, 3)
    wanted = F.conv3d(mask, box, padding=1)
    voxgrad.torch.enable()
    assert torch.equal(F.conv3d(mask, box, padding=1), wanted)
    assert served


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 1e-2), (torch.float16, 2e-3)])
def test_half_precision(dtype, tolerance):
    tensors = [torch.randn(shape).to(dtype) for shape in [(2, 8, 6, 7, 8), (9, 8, 3, 3, 3), (9,)]]
    check(F.conv3d, *tensors, tolerance=tolerance)


@pytest.mark.parametrize(
    ("op", "x", "weight", "dtype"),
    [
        (F.conv1d, (2, 8, 50), (8, 8, 3), torch.float32),
        (F.conv3d, (2, 8, 6, 6, 6), (8, 8, 3, 3, 3), torch.float64),
        (F.conv3d, (2, 8, 6, 6, 6), (8, 8, 3, 3, 3), torch.int64),
        (F.conv3d, (0, 8, 6, 6, 6), (8, 8, 3, 3, 3), torch.float32),
        (F.conv2d, (2, 256, 6, 6), (256, 256, 1, 1), torch.float32),
    ],
)
def test_what_is_left_to_pytorch(op, x, weight, dtype, served):
    x, weight = torch.randn(x).to(dtype), torch.randn(weight).to(dtype)
    wanted = op(x, weight)
    voxgrad.torch.enable()
    assert torch.equal(op(x, weight), wanted)
    assert not served


@pytest.mark.parametrize(
    "call",
    [
        lambda x, w: F.conv3d(x[:, :3], w),
        lambda x, w: F.conv3d(x, w.double()),
        lambda x, w: F.conv3d(x, w, torch.ones(3)),
        lambda x, w: F.conv3d(x, w, torch.ones(8).double()),
        lambda x, w: F.conv3d(x, w, padding=-1),
        lambda x, w: F.conv3d(x, w, stride=0),
        lambda x, w: F.conv3d(x, w, stride=(1, 1)),
        lambda x, w: F.conv3d(x, w, dilation=20),
        lambda x, w: F.conv3d(x, w, groups=3),
        lambda x, w: F.conv_transpose3d(x, w, output_padding=1),
        lambda x, w: F.batch_norm(x, None, None, torch.ones(3), training=True),
        lambda x, w: F.instance_norm(x.requires_grad_(), weight=torch.ones(3)),
        lambda x, w: x.int().softmax(-1),
        lambda x, w: F.max_pool3d(x, 2, padding=2),
        lambda x, w: F.max_pool3d(x, 40),
        lambda x, w: F.interpolate(x, (0, 40, 40), mode="trilinear"),
    ],
)
def test_bad_input_is_refused_in_pytorchs_words(call):
    x, weight = torch.randn(1, 8, 32, 32, 32), torch.randn(8, 8, 3, 3, 3)
    with pytest.raises(RuntimeError) as plain:
        call(x, weight)
    with voxgrad.torch.enabled(), pytest.raises(RuntimeError) as ours:
        call(x, weight)
    assert str(ours.value) == str(plain.value)


def test_a_weight_that_was_changed_through_numpy_is_read_again():
    x, weight = torch.randn(1, 16, 8, 8, 8), torch.randn(16, 16, 3, 3, 3)
    voxgrad.torch.enable()
    before = [F.conv3d(x, weight) for _ in range(3)]
    weight.numpy()[...] *= 2
    assert torch.equal(F.conv3d(x, weight), 2 * before[0])


@pytest.mark.parametrize("shape", [(2, 5, 20, 30, 31), (3, 7, 90, 91)])
def test_norms(shape, served):
    x, weight, bias = 3 + torch.randn(shape), torch.randn(shape[1]), torch.randn(shape[1])
    check(lambda x, weight, bias: F.batch_norm(x, None, None, weight, bias, training=True), x, weight, bias)
    check(lambda x, weight, bias: F.instance_norm(x, None, None, weight, bias), x, weight, bias)
    check(F.instance_norm, x)
    assert served == {"native_batch_norm": 3, "instance_norm": 2}


def test_an_activation_in_place_after_an_instance_norm_copies_no_gradient(served):
    x, weight = torch.randn(2, 5, 20, 30, 31), torch.randn(5)
    check(lambda x, weight: F.silu(F.instance_norm(x, weight=weight), inplace=True), x, weight, order=2)
    voxgrad.torch.enable()
    assert F.instance_norm(x.requires_grad_()).relu_().grad_fn.name() == "ReluBackward0"  # and not CopySlices


@pytest.mark.parametrize("kind", [torch.nn.BatchNorm3d, torch.nn.InstanceNorm3d])
def test_running_statistics(kind, served):
    x, plain, ours = 3 + torch.randn(2, 40, 12, 13, 14), *(kind(40, track_running_stats=True) for _ in range(2))
    for _ in range(2):
        plain(x)
        with voxgrad.torch.enabled():
            ours(x)
    assert_close(ours.state_dict(), plain.state_dict())
    assert served == {"native_batch_norm": 2}


@pytest.mark.parametrize("settings", [(2,), (3, 2, 1), ((1, 2, 3), (2, 1, 3), (0, 1, 1))])
def test_max_pooling_picks_the_same_voxels(settings, served):
    x = torch.randint(4, (2, 3, 29, 30, 31)).float()  # with many ties
    x.view(-1)[::97], x[1, 1] = torch.nan, -torch.inf
    wanted = F.max_pool3d(x, *settings, return_indices=True)
    voxgrad.torch.enable()
    assert_close(F.max_pool3d(x, *settings, return_indices=True), wanted, rtol=0, atol=0, equal_nan=True)
    assert served


@pytest.mark.parametrize(
    "options",
    [
        dict(scale_factor=2),
        dict(scale_factor=(1, 1.7, 2.3)),
        dict(scale_factor=(1.01, 1.02, 2)),
        dict(size=(40, 30, 65), align_corners=True),
    ],
)
def test_trilinear_upsampling(options, served):
    check(lambda x: F.interpolate(x, mode="trilinear", **options), torch.randn(2, 3, 29, 30, 31))
    assert set(served) == {"upsample_trilinear3d", "upsample_trilinear3d_backward"}


def test_gelu(served):
    x = 3 * torch.randn(2, 3, 29, 30, 31)
    check(F.gelu, x, order=2, tolerance=1e-6)
    assert set(served) == {"gelu_backward"}
    served.clear()
    check(lambda x: F.gelu(x, approximate="tanh"), x)
    check(F.gelu, channels_last(x))
    assert not served


@pytest.mark.parametrize("slopes", [1, 3])
def test_prelu(slopes, served):
    x = torch.randn(2, 3, 29, 30, 31)
    x.view(-1)[::7] = 0
    check(F.prelu, x, torch.randn(slopes), order=2)
    assert set(served) == {"_prelu_kernel_backward"}


@pytest.mark.parametrize("keys", [5, 343])
def test_softmax(keys, served):
    check(lambda x: x.softmax(-1), 5 * torch.randn(90, 343, keys), order=2, tolerance=1e-5)
    assert set(served) == {"_softmax"}


def test_softmax_under_masks(served):
    x = torch.randn(4, 200, 200)
    x[0, :, 100:], x[1, :, 100:], x[2, 0], x[2, 1, 5] = -100, -torch.inf, -torch.inf, torch.nan
    wanted = x.softmax(-1)
    voxgrad.torch.enable()
    y = x.softmax(-1)
    assert_close(y, wanted, equal_nan=True)
    assert not y[:2, :, 100:].any()
    assert served
