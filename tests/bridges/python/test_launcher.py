"""python -m voxgrad.torch"""

import os
import signal
import subprocess
import sys

import pytest

REPORT = "import sys, torch, voxgrad.torch; print(voxgrad.torch.is_enabled(), __name__, sys.argv[1:]); sys.exit(7)"


@pytest.fixture
def launch(tmp_path):
    def launch(*arguments, **variables):
        command = [sys.executable, "-m", "voxgrad.torch", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)

    return launch


@pytest.mark.parametrize("program", [["report.py"], ["-m", "report"], ["installed"]])
def test_a_program_gets_its_arguments_and_gives_its_status(launch, tmp_path, program):
    (tmp_path / "report.py").write_text(REPORT)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/installed").write_text(f"#!{sys.executable}\n{REPORT}")
    (tmp_path / "bin/installed").chmod(0o755)
    done = launch(*program, "--help", "a b", PATH=str(tmp_path / "bin"))
    assert (done.stdout, done.stderr, done.returncode) == ("True __main__ ['--help', 'a b']\n", "", 7)


def test_spawned_workers_and_subprocesses(launch, tmp_path):
    (tmp_path / "parent.py").write_text(f"""
import multiprocessing, subprocess, sys, voxgrad.torch

def work():
    import torch
    return voxgrad.torch.is_enabled()

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print("torch" in sys.modules, pool.apply(work), flush=True)
    subprocess.run([sys.executable, "-c", {REPORT!r}])
""")
    assert launch("parent.py").stdout == "False True\nTrue __main__ []\n"


def test_a_program_may_turn_it_on_and_off_itself(launch):
    done = launch("-c", "import voxgrad.torch as v; v.enable(); v.disable(); import torch; print(v.is_enabled())")
    assert (done.stdout, done.stderr) == ("False\n", "")


def test_the_users_own_sitecustomize_still_runs(launch, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/sitecustomize.py").write_text("import sys; sys.own = 'ran'")
    assert launch("-c", "import sys; print(sys.own)", PYTHONPATH=str(tmp_path / "own")).stdout == "ran\n"


def test_a_signal_ends_it_as_it_would_the_program(launch):
    assert launch("-c", "import os; os.kill(os.getpid(), 15)").returncode == -signal.SIGTERM


def test_mistakes(launch):
    missing = launch("no-such-program")
    assert missing.returncode == 127 and "no-such-program is neither a file nor an installed command" in missing.stderr
    assert launch().returncode == 2 and launch("--help").stdout.startswith("usage:")
