"""Keeps text from a plan as text in C++, Ninja and the shell."""

import shlex
from collections.abc import Iterable


def ninja_command(words: Iterable[str]) -> str:
    """Words that reach a program unchanged through a Ninja variable and the shell."""
    return _one_line(shlex.join(words)).replace("$", "$$")


def line_comment(text: str) -> str:
    """Text that cannot end a // comment, or carry it on to the next line."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return " ".join(printable.split()).rstrip("\\ ?/")


def _one_line(text: str) -> str:
    if "\n" in text or "\r" in text:
        raise ValueError(f"Ninja cannot take a path or a word with a line break: {text!r}")
    return text
