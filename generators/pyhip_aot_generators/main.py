"""The command line that `pyhip-aot build` calls."""

import argparse
import sys
from pathlib import Path

from .plan import read_plan
from .render import Renderer


def main() -> None:
    parser = argparse.ArgumentParser(description="Render each plan into the folder that holds it.")
    parser.add_argument("--headers", type=Path, required=True, help="where typed op headers go")
    parser.add_argument("plans", type=Path, nargs="+", help="plan.json files")
    arguments = parser.parse_args()
    renderer = Renderer()
    try:
        for path in arguments.plans:
            renderer.render(read_plan(path), path.parent, arguments.headers)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
