"""python -m pyhip_aot generate MODEL PROMPT..., and python -m pyhip_aot stubs [PKG...]"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from . import programs
from .manifest import Manifest
from .packages import Layers, stock_package
from .signatures import stubs


def generate(arguments: argparse.Namespace, flags: list[str]) -> int:
    try:
        from huggingface_hub import snapshot_download
        from transformers import AutoTokenizer
    except ImportError:
        sys.exit("text needs the model's tokenizer: pip install transformers")
    folder = arguments.model
    if not Path(folder).is_dir():
        folder = snapshot_download(
            folder, allow_patterns=["*.json", "*.jinja", "*.model", "*.txt", "model*.safetensors"]
        )
    tokenizer = AutoTokenizer.from_pretrained(folder)
    is_simulated = arguments.device.startswith("sim:")
    package = arguments.package or stock_package(arguments.device if is_simulated else None)
    command = [programs.path_of("generate"), folder, package, "--format=json", *flags]
    command += ["--device", arguments.device] * bool(arguments.device)
    for prompt in arguments.prompts:
        if tokenizer.chat_template and not arguments.plain:
            chat = [{"role": "user", "content": prompt}]
            tokens = tokenizer.apply_chat_template(
                chat, add_generation_prompt=True, return_dict=True
            )
        else:
            tokens = tokenizer(prompt)
        command += ["--ids", ",".join(map(str, tokens["input_ids"]))]
    done = subprocess.run(command, stdout=subprocess.PIPE, env=programs.environment())
    if done.returncode == 0:
        for ids in json.loads(done.stdout)["ids"]:
            print(tokenizer.decode(ids, skip_special_tokens=True))
    return done.returncode


def print_stubs(packages: list[Path]) -> None:
    # A build for the simulator alone has no kernels.pkg.
    stock = next(
        (path for path in map(stock_package, (None, "any")) if path.exists()), stock_package()
    )
    ops = Layers(packages or [stock], None).described_ops()
    print(stubs(Manifest(name, op) for name, op in ops.items()), end="")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m pyhip_aot")
    commands = parser.add_subparsers(dest="command", required=True)
    text = commands.add_parser(
        "generate", allow_abbrev=False, help="continue text; other flags go to the generate program"
    )
    text.add_argument("model", help="a folder, or a name on the Hugging Face hub")
    text.add_argument("prompts", nargs="+")
    text.add_argument("--package", type=Path, help="the stock one, unless given")
    text.add_argument("--device", default="", help="hip:N, cuda:N or sim:gfx942")
    text.add_argument("--plain", action="store_true", help="continue the text, with no chat")
    types = commands.add_parser("stubs", help="print type stubs for the packages' ops")
    types.add_argument("packages", nargs="*", type=Path)
    arguments, flags = parser.parse_known_args()
    try:
        if arguments.command == "generate":
            return generate(arguments, flags)
        print_stubs(parser.parse_args().packages)
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(str(error))
    return 0


if __name__ == "__main__":
    sys.exit(main())
