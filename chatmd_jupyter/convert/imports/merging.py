"""Two imports of one conversation as one, with all the words and all the images of either."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from chatmd_jupyter.convert.imports.talk import GAP
from chatmd_jupyter.document.model import Block

_IMAGE = re.compile(r"^!\[image\]\((?:cmdassets/|data:image/)[^\s()]+\)$", re.MULTILINE)
_WRAPPING = re.compile(r"\A<tool_result>\n|</tool_result>\Z")


def merged(old: Sequence[Block], new: Sequence[Block]) -> list[Block] | None:
    """None where they are different branches. Only the last message of either may have been cut short."""
    ours, theirs = _messages(old), _messages(new)
    blocks: list[Block] = []
    for number, (one, other) in enumerate(zip_longest(ours, theirs), 1):
        if not (one and other):
            blocks += one or other
        elif one[0].role != other[0].role:
            return None
        elif _words(one) == _words(other):
            blocks += _with_images(*((other, one) if len(_images(other)) > len(_images(one)) else (one, other)))
        elif number == len(ours) and _begins(other, one):
            blocks += _with_images(other, one)
        elif number == len(theirs) and _begins(one, other):
            blocks += _with_images(one, other)
        else:
            return None
    return blocks


def _messages(blocks: Sequence[Block]) -> list[list[Block]]:
    """Prompts in a row count as one, since a prompt's images may have a block of their own."""
    messages: list[list[Block]] = []
    for block in blocks:
        if messages and block.role == messages[-1][0].role == "user":
            messages[-1].append(block)
        else:
            messages.append([block])
    return messages


def _words(message: list[Block]) -> tuple[str, str]:
    """Its thinking and its text, less all that depends on which files the export held."""
    text = "\n".join(GAP.sub("", _IMAGE.sub("", _WRAPPING.sub("", block.text))) for block in message)
    return " ".join(message[0].thinking.split()), " ".join(text.split())


def _begins(message: list[Block], start: list[Block]) -> bool:
    return all(map(str.startswith, _words(message), _words(start)))


def _images(message: list[Block]) -> list[str]:
    return [link for block in message for link in _IMAGE.findall(block.text)]


def _with_images(message: list[Block], other: list[Block]) -> list[Block]:
    first, own = message[0], _images(message)
    if not (links := [link for link in _images(other) if link not in own]):
        return message
    if first.role == "user":
        return [Block.new("user", "\n".join(links)), *message]
    text = GAP.sub(lambda gap: links.pop(0) if links and "an image" in gap[0] else gap[0], first.text)
    start = "<tool_result>\n" if first.role == "tool_execute" else ""
    return [first.replace(text=start + "\n\n".join([*links, text.removeprefix(start)]))]
