"""Checks each `rigorrun` command in the Markdown against the `--help` of the one on the path."""

import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from itertools import takewhile

from pages import FENCE, ROOT, code_blocks, files, shell_commands


@cache
def help_text(*subcommands: str) -> str | None:
    """None if there is no such subcommand. Unlike `--help`, `help` cannot be taken for a value."""
    command = ["rigorrun", "help", *subcommands]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    return ran.stdout if ran.returncode == 0 else None


def invocations(line: str) -> Iterator[list[str]]:
    """The arguments of each command in a shell line, up to a `--`."""
    lexer = shlex.shlex(line.replace("cargo run --release --", "rigorrun"), punctuation_chars=True)
    lexer.whitespace_split = True
    words = list(lexer)
    for at, word in enumerate(words):
        if word == "rigorrun" and (at == 0 or re.fullmatch(r"[&|;(]+|\w+=.*", words[at - 1])):
            yield list(
                takewhile(lambda it: not re.fullmatch(r"--|[&|;()<>]+", it), words[at + 1 :])
            )


def fault(arguments: list[str]) -> str | None:
    subcommands: list[str] = []
    text = help_text() or sys.exit("`rigorrun help` failed.")
    for word in (it for it in arguments if not it.startswith("-")):
        if not re.search(r"^Usage: .*[<\[]COMMAND[>\]]$", text, re.MULTILINE):
            break
        subcommands.append(word)
        deeper = help_text(*subcommands)
        if deeper is None:
            return f"no subcommand `{' '.join(subcommands)}`"
        text = deeper
    options = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE) + ["--help", "--version"]
    given = (it.partition("=")[0] for it in arguments if it.startswith("--"))
    return next((f"no option {it}" for it in given if it not in options), None)


def lines(markdown: str) -> Iterator[str]:
    for block in code_blocks(markdown):
        if block.language in ("", "sh"):
            yield from (it for it in shell_commands(block.text) if re.search("rigorrun|cargo", it))
    for span in re.findall(r"`(rigorrun [^`]*)`", FENCE.sub("", markdown)):
        # In prose, brackets mark what is optional.
        yield re.sub(r"[\[\]]", "", span)


def main() -> None:
    found = [
        (page, arguments)
        for page in files(".md")
        for line in lines(page.read_text())
        for arguments in invocations(line)
    ]
    faults = [
        f"{page.relative_to(ROOT)}: rigorrun {' '.join(arguments)}: {why}"
        for page, arguments in found
        if (why := fault(arguments))
    ]
    if faults or not found:
        sys.exit("\n".join(faults) or "Found no commands.")
    print(f"Checked {len(found)} commands.")


if __name__ == "__main__":
    main()
