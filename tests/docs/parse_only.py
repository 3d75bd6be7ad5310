"""parse_only.py (-m MODULE | SCRIPT) WORD...: runs a program as far as parsing its arguments."""

import argparse
import importlib.machinery
import runpy
import sys
from pathlib import Path
from unittest.mock import MagicMock

OURS = ("pyhip_aot._core", "pyhip_aot.eager")


class StandIns:
    """Takes the place of the libraries that only a GPU machine has, and of our extension."""

    def find_spec(self, name, path, target=None):
        if name in OURS or name.split(".")[0] in ("torch", "transformers", "triton"):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        return MagicMock(__path__=[], __spec__=spec)

    def exec_module(self, module):
        pass


def parse_and_end(parser, *words):
    known, rest = parse(parser, *words)
    if rest:
        parser.error(f"unrecognized arguments: {rest}")
    print("parsed", known)
    sys.exit()


parse = argparse.ArgumentParser.parse_known_args
argparse.ArgumentParser.parse_known_args = parse_and_end
sys.meta_path.insert(0, StandIns())
sys.path[:0] = ["", str(Path(__file__).resolve().parents[2] / "python")]
is_module = sys.argv[1] == "-m"
del sys.argv[: 1 + is_module]
(runpy.run_module if is_module else runpy.run_path)(sys.argv[0], run_name="__main__")
