"""parse_only.py (-m MODULE | SCRIPT) WORD...: runs a program as far as parsing its arguments."""

import argparse
import importlib.machinery
import runpy
import sys
from unittest.mock import MagicMock


class StandIns:
    """Takes the place of the libraries that only a GPU machine has."""

    def find_spec(self, name, path, target=None):
        if name.split(".")[0] in ("torch", "transformers", "triton"):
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
sys.path.insert(0, "")
is_module = sys.argv[1] == "-m"
del sys.argv[: 1 + is_module]
(runpy.run_module if is_module else runpy.run_path)(sys.argv[0], run_name="__main__")
