"""Reads the commands and the files that a page shows."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = {path.name: path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass
class Command:
    heading: str
    line: str  # as typed
    output: str = ""  # what the page shows of it, with "..." for the lines left out

    @property
    def words(self):
        return re.sub(r"\s+#.*", "", self.line)


def commands_of(page):
    text = PAGES[page].read_text()
    commands = []
    for block in BLOCK.finditer(text):
        heading = re.findall(r"^#+ (.*)", BLOCK.sub("", text[: block.start()]), re.MULTILINE)[-1]
        if block[2].startswith("$ "):
            for part in re.split(r"^\$ ", block[2], flags=re.MULTILINE)[1:]:
                commands.append(Command(heading, *part.split("\n", 1)))
            continue
        lines = block[2].replace("\\\n", "").splitlines() if block[1] == "sh" else []
        commands += [Command(heading, line.strip()) for line in lines if line.strip()]
    return commands


def shown_file(page, name):
    """The first block after the page names the file."""
    text = PAGES[page].read_text()
    return BLOCK.search(text, text.index(f"`{name}`"))[2]
