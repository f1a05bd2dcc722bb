"""The command line. Each command is a module here with `configure(parser)` and `run(args) -> status`."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from .. import __version__
from ..errors import MinicnnError

COMMANDS = {
    "demo": "classify and diagnose a simulated bearing; needs no data",
    "classify": "give a verdict on each recording",
    "monitor": "watch a live stream, and print verdicts and alarms as JSON lines",
    "diagnose": "find a defect in any bearing from its speed and geometry",
    "export": "turn a PyTorch module or an ONNX file into a model file",
    "verify": "check that this machine computes what PyTorch does",
    "info": "show a model's layers, shapes, parameters and memory",
    "bench": "time a model on this machine",
    "compile": "build a folder that runs at full speed without Numba",
    "fetch": "download CWRU recordings",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else list(argv)
    parser = argparse.ArgumentParser(prog="minicnn", description="Fast 1D CNNs for bearing faults.")
    parser.add_argument("--version", action="version", version=f"minicnn {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument("--json", action="store_true", help="print one JSON object a line")
        if argv[:1] == [name]:  # only the chosen command is imported
            module = import_module(f".{name}", __name__)
            module.configure(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        status: int = args.run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader has left. Python flushes once more at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (MinicnnError, OSError) as error:
        print(f"minicnn {args.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
