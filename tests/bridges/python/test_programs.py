"""Turning it on breaks none of the ways in which a program can run a network."""

import concurrent.futures
import subprocess
import sys

import pytest
import torch
import torch.utils.checkpoint
import voxgrad.torch
from torch import nn
from torch.jit._script import script  # later versions of PyTorch keep these two only under their private names
from torch.jit._trace import trace

FORWARD = {"_convolution", "native_batch_norm", "max_pool3d_with_indices", "upsample_trilinear3d"}
RECORDED_FORWARD = FORWARD | {"instance_norm"}  # under autograd


@pytest.fixture
def net():
    return nn.Sequential(
        nn.Conv3d(2, 48, 3, padding=1),
        nn.InstanceNorm3d(48, affine=True),
        nn.Upsample(scale_factor=2, mode="trilinear"),
        nn.MaxPool3d(4),
        nn.Conv3d(48, 8, 3),
        nn.ConvTranspose3d(8, 3, 2, 2),
    )


@pytest.fixture
def x():
    return torch.randn(2, 2, 16, 16, 16)


def assert_near(got, wanted, tolerance=1e-4):
    assert got.dtype == wanted.dtype
    assert (got - wanted).norm() <= tolerance * wanted.norm()


def python(source):
    return subprocess.run([sys.executable, "-c", source], check=True, stdout=subprocess.PIPE, text=True).stdout


def test_switches(net, x, served):
    def is_on():
        served.clear()
        net(x)
        assert bool(served) == voxgrad.torch.is_enabled()
        return bool(served)

    assert not is_on()
    with pytest.raises(KeyError), voxgrad.torch.enabled():
        with voxgrad.torch.enabled():
            assert is_on()
        assert is_on()
        raise KeyError
    assert not is_on()
    voxgrad.torch.enable()
    with voxgrad.torch.enabled():
        voxgrad.torch.enable()
    assert is_on()
    voxgrad.torch.disable()
    assert not is_on()


def test_importing_loads_nothing():
    source = (
        "import sys, voxgrad.torch; print([name for name in sys.modules if name == 'torch' or 'voxgrad._' in name])"
    )
    assert python(source) == "[]\n"


def test_it_shares_pytorchs_threads_and_warns_of_nothing():
    assert python("""if True:
        import os, warnings, voxgrad, voxgrad.torch
        voxgrad.Segmenter  # which loads the wheel's own OpenMP
        import torch
        warnings.simplefilter("error")
        x, weight = torch.ones(1, 8, 32, 32, 32), torch.ones(8, 8, 3, 3, 3)
        for threads in (1, 3):
            torch.set_num_threads(threads)
            torch.conv3d(x, weight)
            before = set(os.listdir("/proc/self/task"))
            with voxgrad.torch.enabled():
                torch.conv3d(x, weight)
            print(len(set(os.listdir("/proc/self/task")) - before))
    """).split() == ["0", "0"]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, lambda: torch.device("meta")])
def test_modes(net, x, mode, served):
    wanted = net(x)
    with voxgrad.torch.enabled(), mode():
        assert_near(net(x), wanted)
        assert set(served) == (RECORDED_FORWARD if torch.is_grad_enabled() else FORWARD)


def test_autocast(net, x):
    def step():
        with torch.autocast("cpu"):
            y = net(x)
        return y, *torch.autograd.grad(y.float().square().mean(), net[4].weight)

    wanted = step()
    voxgrad.torch.enable()
    for got, same in zip(step(), wanted, strict=True):
        assert_near(got, same, 3e-2)


@pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("convert", [lambda net, x: script(net), trace])
def test_torchscript(net, x, convert, served):
    wanted = net(x)
    voxgrad.torch.enable()
    converted = convert(net, x)
    served.clear()
    for _ in range(3):  # it optimises after the first calls
        assert_near(converted(x), wanted)
    assert served["_convolution"] == 9
    assert "aten::empty" not in str(converted.inlined_graph)


def test_torch_func(net, x, served):
    def loss(parameters, sample):
        return torch.func.functional_call(net, parameters, sample[None]).square().mean()

    def derivatives():
        each = torch.func.vmap(torch.func.grad(loss), (None, 0))(dict(net.named_parameters()), x)
        return each["4.weight"], torch.func.jvp(net[4:], (net[:4](x),), (net[:4](x.flip(0)),))[1]

    wanted = derivatives()
    voxgrad.torch.enable()
    for got, same in zip(derivatives(), wanted, strict=True):
        assert_near(got, same)
    assert served["convolution_backward"]


def test_torch_compile(served):
    net, x = nn.Sequential(nn.Conv3d(8, 16, 3), nn.Conv3d(16, 8, 3)), torch.randn(2, 8, 10, 11, 12)

    def step(function):
        y = function(x)
        return y, *torch.autograd.grad(y.square().sum(), list(net.parameters()))

    wanted = step(net)
    voxgrad.torch.enable()
    for got, same in zip(step(torch.compile(net, fullgraph=True)), wanted, strict=True):
        assert_near(got, same)
    assert served == {"_convolution": 2, "convolution_backward": 2}


@pytest.mark.parametrize(
    "convert",
    [
        lambda net, x: torch.compile(net, fullgraph=True, dynamic=True, backend="aot_eager"),
        lambda net, x: torch.export.export(net, (x,)).run_decompositions().module(),
        lambda net, x: lambda x: torch.utils.checkpoint.checkpoint(net, x, use_reentrant=False),
        lambda net, x: lambda x: torch.vmap(net)(x[None])[0],
    ],
)
def test_an_instance_norm_can_be_traced_and_transformed(x, convert):
    """It is the one operator that is replaced above autograd."""
    net = nn.Sequential(nn.Conv3d(2, 8, 3), nn.InstanceNorm3d(8, affine=True), nn.SiLU(inplace=True))

    def step(function):
        y = function(x.requires_grad_())
        return y, *torch.autograd.grad(y.square().sum(), x)

    wanted = step(net)
    voxgrad.torch.enable()
    for got, same in zip(step(convert(net, x)), wanted, strict=True):
        assert_near(got, same)


def test_torch_compile_does_not_trace_our_kernels(net, x, served):
    """It looks at each Python frame that starts below a function that it has given up on."""
    eager = torch.compiler.disable(lambda x: torch.conv3d(x, net[0].weight), recursive=False)
    voxgrad.torch.enable()
    torch._dynamo.utils.counters.clear()
    torch.compile(lambda x: eager(x), backend="eager")(x)
    assert torch._dynamo.utils.counters["frames"]["total"] <= 2  # the two lambdas
    assert served


def test_threads(net, x, served):
    def step(scale):
        with voxgrad.torch.enabled():
            return torch.autograd.grad(net(x * scale).square().sum(), net[4].weight)[0]

    wanted = [step(scale) for scale in range(1, 9)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for got, same in zip(pool.map(step, range(1, 9)), wanted, strict=True):
            assert_near(got, same)
    assert served["_convolution"] == 48
    assert not voxgrad.torch.is_enabled()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers(net, x, served):
    voxgrad.torch.enable()
    wanted = net(x).detach()  # OpenMP's threads now exist, and the workers will lack them

    def predict(_):
        served.clear()
        return net(x).detach(), len(served)

    loader = torch.utils.data.DataLoader(
        [0], collate_fn=predict, num_workers=1, multiprocessing_context="fork", timeout=60
    )
    [(got, operators)] = loader
    assert_near(got, wanted)
    assert operators == len(RECORDED_FORWARD)


def test_other_devices_are_left_alone(net, x, served):
    voxgrad.torch.enable()
    assert net.to("meta")(x.to("meta")).is_meta
    assert not served


def test_a_subclass_sees_only_the_programs_own_calls(x, served):
    calls = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            calls.append(function.__name__)
            return super().__torch_function__(function, types, args, kwargs)

    layer = nn.Conv3d(2, 8, 3)
    voxgrad.torch.enable()
    y = layer(x.as_subclass(Watched))
    assert type(y) is Watched
    with torch._C.DisableTorchFunctionSubclass():
        loss = y.sum()
    loss.backward()
    assert calls == ["conv3d"]
    assert set(served) == {"_convolution", "convolution_backward"}
