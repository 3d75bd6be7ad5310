"""The command line that `pyhip-aot build` calls."""

import argparse
import gc
import sys
from pathlib import Path

from .plan import read_plan
from .render import Renderer


def main() -> None:
    parser = argparse.ArgumentParser(description="Render each plan into the folder that holds it.")
    parser.add_argument("--headers", type=Path, required=True, help="where typed op headers go")
    parser.add_argument("plans", type=Path, nargs="+", help="plan.json files")
    arguments = parser.parse_args()
    gc.disable()  # a large plan is many objects, and none is garbage
    renderer = Renderer()
    try:
        for path in arguments.plans:
            # The builder keeps a copy of each plan that was rendered to the end.
            record = path.with_name("rendered.json")
            earlier = read_plan(record) if record.exists() else None
            record.unlink(missing_ok=True)
            renderer.render(read_plan(path), path.parent, arguments.headers, earlier)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
