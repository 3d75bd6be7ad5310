"""Continues text with `generate`:  text.py MODEL_FOLDER PKG PROMPT... [flags of generate]

transformers gives the model's tokenizer and chat template, and needs no PyTorch for that.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

from transformers import AutoTokenizer

IN_A_CHECKOUT = Path(__file__).resolve().parent.parent / "build/bin/generate"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder")
    parser.add_argument("package")
    parser.add_argument("prompts", nargs="+")
    parser.add_argument("--plain", action="store_true", help="continue the text, with no chat")
    arguments, flags = parser.parse_known_args()

    tokenizer = AutoTokenizer.from_pretrained(arguments.folder)
    command = [shutil.which("generate") or IN_A_CHECKOUT, arguments.folder, arguments.package]
    for prompt in arguments.prompts:
        if tokenizer.chat_template and not arguments.plain:
            chat = [{"role": "user", "content": prompt}]
            tokens = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=True)
        else:
            tokens = tokenizer(prompt)
        command += ["--ids", ",".join(map(str, tokens["input_ids"]))]
    done = subprocess.run([*command, *flags, "--format", "json"], stdout=subprocess.PIPE)
    if done.returncode == 0:
        for ids in json.loads(done.stdout)["ids"]:
            print(tokenizer.decode(ids, skip_special_tokens=True))
    return done.returncode


if __name__ == "__main__":
    sys.exit(main())
