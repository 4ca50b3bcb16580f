"""Times voxgrad beside its peers, in alternating rounds, and prints Markdown tables. It needs an idle machine.

The peers are those that this Python has: PyTorch, and for prediction also ONNX Runtime and OpenVINO. Without PyTorch,
voxgrad is measured alone.
"""

import argparse
import functools
import importlib.util
import os
import platform
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import chart
from families import FAMILIES

NETS = {  # batch, patch, widths
    "toy": "2 32 32 32 8 16 32",
    "small": "2 40 56 40 16 32 64 128",
    "full": "2 40 56 40 32 64 128 256",
}
SMALL_AT_BATCH_1 = "unet 1 40 56 40 16 32 64 128"
LAYERS = {  # transposed, in, out, kernel, stride, padding, dilation, groups, batch, D, H, W
    "first, 1 to 16": "0 1 16 3 1 1 1 1 2 40 56 40",
    "8 to 8": "0 8 8 3 1 1 1 1 2 32 32 32",
    "16 to 16": "0 16 16 3 1 1 1 1 2 40 56 40",
    "32 to 32": "0 32 32 3 1 1 1 1 2 40 56 40",
    "64 to 64": "0 64 64 3 1 1 1 1 2 20 28 20",
    "128 to 128": "0 128 128 3 1 1 1 1 2 10 14 10",
    "256 to 256": "0 256 256 3 1 1 1 1 2 5 7 5",
    "stride 2, 32 to 64": "0 32 64 3 2 1 1 1 2 40 56 40",
    "transposed 2x2x2, 64 to 32": "1 64 32 2 2 0 1 1 2 20 28 20",
    "transposed 4x4x4, 64 to 32": "1 64 32 4 2 1 1 1 2 20 28 20",
    "1x1x1, 32 to 3": "0 32 3 1 1 0 1 1 2 40 56 40",
    "depthwise, 32": "0 32 32 3 1 1 1 32 2 40 56 40",
    "2 groups, 64 to 64": "0 64 64 3 1 1 1 2 2 20 28 20",
    "dilated, 32 to 32": "0 32 32 3 1 2 2 1 2 32 32 32",
    "5x5x5, 16 to 16": "0 16 16 5 1 2 1 1 2 32 32 32",
}
WIRINGS = {
    "dense": "none",
    "blocks": "four blocks",
    "shuffled": "four blocks, channels shuffled",
    "half": "random, half connected",
    "tenth": "random, a tenth connected",
}
# PyTorch at its best: glibc keeps freed memory, which saves a page fault for each fresh page.
KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**33), "MALLOC_MMAP_MAX_": "0"}
LAYOUTS = ["contiguous", "channels_last"]
HERE = Path(__file__).parent
HOLD_TO_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}


@dataclass(frozen=True)
class Result:
    ms: float
    megabytes: float
    flops: float = 0

    @property
    def gflops(self) -> float:
        return self.flops / self.ms / 1e6


def run(command: Sequence[str | Path], environment: Mapping[str, str]) -> Result:
    with subprocess.Popen(command, env={**os.environ, **environment}, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        numbers = [float(word) for word in process.stdout.read().split()]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed")
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Result(numbers[0], kilobytes / 1024, *numbers[1:])


def pair(first: Callable[[], Result], second: Callable[[], Result], rounds: int) -> tuple[Result, Result]:
    """The round whose ratio of times is the median."""
    results = [(first(), second()) for _ in range(rounds)]
    return sorted(results, key=lambda both: both[1].ms / both[0].ms)[rounds // 2]


def processor() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.machine()


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*titles: str) -> None:
    print()
    row(*titles)
    row("---", *["---:"] * (len(titles) - 1))


class Benchmark:
    def __init__(self, programs: Path, rounds: int, avx2: bool) -> None:
        self.programs, self.flags = programs, ["--avx2"] * avx2
        self.command: list[str | Path] = [programs / "measure", *self.flags]
        self.rounds = rounds
        self.own_rounds = 3 * rounds  # against itself, where rounds are short and the ratios are small
        self.peer_environment = KEEP_MEMORY | (HOLD_TO_AVX2 if avx2 else {})
        self.has_peer = importlib.util.find_spec("torch") is not None
        self.peak = max(self.ours("peak").gflops for _ in range(rounds))

        target = subprocess.check_output([*self.command, "target"], text=True).strip()
        target = target.replace("AVX3", "AVX-512")  # the first is Highway's name for it
        ask = [sys.executable, "-c", "import torch; print('PyTorch', torch.__version__)"]
        peer = subprocess.check_output(ask, text=True).strip() if self.has_peer else f"no PyTorch in {sys.executable}"
        threads = os.environ.get("OMP_NUM_THREADS", os.cpu_count())
        self.caption = f"{processor()}, {threads} threads, {target}, FMA peak {self.peak:.0f} GFLOP/s; {peer}"

    def ours(self, case: str, threads: int | None = None) -> Result:
        return run([*self.command, *case.split()], {"OMP_NUM_THREADS": str(threads)} if threads else {})

    def theirs(self, case: str, threads: int | None = None) -> Result:
        """The better of PyTorch's two layouts. For a network each has its own process, because memory is measured."""
        layouts = LAYOUTS if case.startswith("unet") else ["both"]
        peer = HERE / "peer.py"
        environment = self.peer_environment | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
        results = [run([sys.executable, peer, layout, *case.split()], environment) for layout in layouts]
        return Result(min(r.ms for r in results), min(r.megabytes for r in results))

    def beside_peer(self, case: str) -> tuple[Result, Result]:
        missing = Result(float("nan"), float("nan"))
        return pair(lambda: self.ours(case), lambda: self.theirs(case) if self.has_peer else missing, self.rounds)

    def time_cells(self, ours: Result, theirs: Result) -> list[str]:
        peer = [f"{theirs.ms:.1f}", f"{theirs.ms / ours.ms:.1f}x"] if self.has_peer else ["-", "-"]
        return [f"{ours.ms:.1f}", f"{ours.gflops / self.peak:.0%}", *peer]

    def nets(self, chart_path: Path) -> None:
        heading("U-Net", "ms", "of peak", "PyTorch ms", "speed", "MB", "PyTorch MB", "memory")
        results = {}
        for name, numbers in NETS.items():
            ours, theirs = results[name] = self.beside_peer(f"unet {numbers}")
            memory = [f"{theirs.megabytes:.0f}", f"{ours.megabytes / theirs.megabytes:.2f}x"]
            row(name, *self.time_cells(ours, theirs), f"{ours.megabytes:.0f}", *(memory if self.has_peer else "--"))
        if self.has_peer:
            times = {name: (a.ms, b.ms) for name, (a, b) in results.items()}
            memories = {name: (a.megabytes, b.megabytes) for name, (a, b) in results.items()}
            chart_path.write_text(chart.draw(times, memories, self.caption))

    def family(self, job: str, name: str) -> tuple[float, float, float, str]:
        """Ours, ours unfused, and the fastest peer with its name, in the round whose ratio is the median."""
        peers = LAYOUTS * self.has_peer
        if job == "predict" and self.has_peer and importlib.util.find_spec("onnx"):
            # ONNX Runtime has no setting that holds it to AVX2.
            runtimes = ["openvino"] if self.flags else ["openvino", "onnxruntime"]
            peers = peers + [runtime for runtime in runtimes if importlib.util.find_spec(runtime)]
        ours: list[str | Path] = [self.programs / "network", *self.flags, job, *FAMILIES[name]]
        script: list[str | Path] = [sys.executable, "-Wignore", HERE / "network.py"]
        rounds = []
        for _ in range(self.rounds):
            fused, unfused = run(ours, {}).ms, run([*ours, "--unfused"], {}).ms
            times = {peer: run([*script, peer, job, *FAMILIES[name]], self.peer_environment).ms for peer in peers}
            best = min(times, key=times.__getitem__, default="-")
            rounds.append((fused, unfused, times.get(best, float("nan")), best))
            peers = [peer for peer in peers if times[peer] < 1.3 * times[best]]  # the others cannot win a round
        return sorted(rounds, key=lambda result: result[2] / result[0])[self.rounds // 2]

    def families(self, job: str) -> None:
        heading(f"network, to {job}", "input", "ms", "fastest peer", "its ms", "speed", "speed without fusion")
        ratios = []
        for name, (shape, _) in FAMILIES.items():
            ours, unfused, theirs, peer = self.family(job, name)
            ratios.append(theirs / ours)
            peer = "PyTorch" if peer in LAYOUTS else peer
            row(name, shape, f"{ours:.1f}", peer, f"{theirs:.1f}", f"{theirs / ours:.1f}x", f"{theirs / unfused:.1f}x")
        if self.has_peer:
            row("geometric mean", "", "", "", "", f"{statistics.geometric_mean(ratios):.1f}x", "")

    def ops(self) -> None:
        def times(environment: Mapping[str, str], *command: str | Path) -> dict[str, float]:
            lines = subprocess.check_output(command, env={**os.environ, **environment}, text=True).splitlines()
            return {name: float(ms) for ms, name in (line.split("\t") for line in lines)}

        columns = []
        for layout in LAYOUTS:
            rounds = []
            for _ in range(self.rounds):
                ours = times({}, self.programs / "single_ops", *self.flags, layout)
                peer: list[str | Path] = [sys.executable, HERE / "single_ops.py", layout]
                theirs = times(self.peer_environment, *peer) if self.has_peer else {}
                rounds.append({name: (theirs.get(name, float("nan")) / ms, ms) for name, ms in ours.items()})
            columns.append({name: sorted(one[name] for one in rounds)[self.rounds // 2] for name in rounds[0]})
        heading("op, with its gradients", "contiguous ms", "speed", "channels-last ms", "speed")
        for name in columns[0]:
            row(name, *(f"{column[name][1]:.2f} | {column[name][0]:.2f}x" for column in columns))

    def layers(self) -> None:
        heading("layer", "input", "ms", "of peak", "PyTorch ms", "speed")
        ratios = []
        for name, numbers in LAYERS.items():
            ours, theirs = self.beside_peer(f"dense {numbers}")
            ratios.append(theirs.ms / ours.ms)
            row(name, "x".join(numbers.split()[-4:]), *self.time_cells(ours, theirs))
        if self.has_peer:
            row("geometric mean", "", "", "", "", f"{statistics.geometric_mean(ratios):.1f}x")

    def against(self, base: str, case: str) -> tuple[Result, Result]:
        return pair(lambda: self.ours(base), lambda: self.ours(case), self.own_rounds)

    def tables(self) -> None:
        heading("table of the 64 to 64 layer", "ms", "speed over dense")
        for wiring, name in WIRINGS.items():
            dense, wired = self.against(f"dense {LAYERS['64 to 64']}", f"{wiring} {LAYERS['64 to 64']}")
            row(name, f"{wired.ms:.1f}", f"{dense.ms / wired.ms:.2f}x")

    def threads(self) -> None:
        """Doubles the threads up to the number of processors. A bare FMA loop shows what the machine itself gains."""
        heading("threads", "gain of an FMA loop", "`small` at batch 1, ms", "gain", "PyTorch ms", "speed")
        processors = os.cpu_count() or 1
        for count in sorted({min(2**power, processors) for power in range(processors.bit_length() + 1)}):
            gains = []
            for case in ("peak", SMALL_AT_BATCH_1):
                timer = functools.partial(self.ours, case)
                one, many = pair(functools.partial(timer, 1), functools.partial(timer, count), self.rounds)
                gains.append(f"{many.gflops / one.gflops if count > 1 else 1:.2f}x")
            theirs = self.theirs(SMALL_AT_BATCH_1, count).ms if self.has_peer else float("nan")
            row(count, gains[0], f"{many.ms:.1f}", gains[1], f"{theirs:.1f}", f"{theirs / many.ms:.1f}x")

    def size(self) -> None:
        heading("size", "ratio")
        few, many = self.against(SMALL_AT_BATCH_1, "unet 1 80 56 200 16 32 64 128")
        row("time of `small`, ten times the voxels", f"{many.ms / few.ms:.1f}x")
        row("memory of `small`, ten times the voxels", f"{many.megabytes / few.megabytes:.1f}x")

    def profile(self) -> None:
        print("\nTen steps of `small`:\n", flush=True)
        subprocess.run([*self.command, "profile", *NETS["small"].split()], check=True)


def main() -> None:
    parts = ["nets", "train", "predict", "layers", "ops", "tables", "threads", "size", "profile"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds the built programs of bench/")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    parser.add_argument("--chart", type=Path, default=Path("speed.svg"))
    args = parser.parse_args()

    benchmark = Benchmark(args.programs, args.rounds, args.avx2)
    print(benchmark.caption)
    for part in args.only:
        if part == "nets":
            benchmark.nets(args.chart)
        elif part in ("train", "predict"):
            benchmark.families(part)
        else:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
