"""usage: python -m voxgrad.torch PROGRAM [ARGS...]

Runs a PyTorch program with voxgrad's kernels on, also in the Python processes that it starts.
PROGRAM is a script, an installed command such as nnUNetv2_predict, or -m MODULE.
"""

import os
import shutil
import signal
import sys
import sysconfig
from pathlib import Path


def command_for(program: str) -> list[str] | None:
    is_script = os.path.isfile(program) and (program.endswith(".py") or not shutil.which(program))
    if is_script or program in ("-m", "-c"):
        return [sys.executable, program]
    # This environment's own commands come first, even if it has not been activated.
    found = shutil.which(program, path=sysconfig.get_path("scripts")) or shutil.which(program)
    return [found] if found else None


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__, end="", file=sys.stdout if arguments else sys.stderr)
        return 0 if arguments else 2
    if (command := command_for(arguments[0])) is None:
        print(f"voxgrad.torch: {arguments[0]} is neither a file nor an installed command", file=sys.stderr)
        return 127
    folders = [str(Path(__file__).with_name("_startup")), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and a shell script would inherit that
    os.execv(command[0], [*command, *arguments[1:]])  # so its signals and its exit status need no passing on


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
