"""Whether the memory that an import takes grows with the export."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import texts
from benchmarks.results import Row
from benchmarks.stage import PEAK_MEMORY, Stage

SIZE = 100_000_000
_TURNS = 10
_COMMAND = f"""
from chatmd_jupyter.cli import main
assert main(["convert", "conversations.json", "chats"]) == 0
{PEAK_MEMORY}
print(peak)
"""


def measure(stage: Stage) -> Iterator[Row]:
    huge, large, small = (peak_memory(size, stage.environment) for size in (5 * SIZE, SIZE, SIZE // 10))
    yield Row("importing a ChatGPT export of 100 MB: peak memory", large, "10 MB", small, 1.15, "bytes")
    yield Row("the same of 500 MB", huge, "10 MB", small, None, "bytes")


def peak_memory(size: int, environment: dict[str, str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        count = _write_export(Path(folder, "conversations.json"), size)
        command = [sys.executable, "-c", _COMMAND]
        said = subprocess.check_output(command, cwd=folder, env=os.environ | environment, text=True)
        assert len(list(Path(folder, "chats").glob("*.chat.md"))) == count
    return int(said.split()[-1])


def _write_export(path: Path, size: int) -> int:
    """Returns the number of conversations."""
    reply, count = texts.mixed(4000), 0
    with path.open("w", encoding="utf-8") as file:
        while file.tell() < size:
            file.write(("," if count else "[") + json.dumps(_conversation(count, reply)))
            count += 1
        file.write("]")
    return count


def _conversation(number: int, reply: str) -> dict[str, object]:
    mapping = {}
    for at in range(2 * _TURNS):
        role, text = ("assistant", reply) if at % 2 else ("user", f"What about step {at} of plan {number}?")
        content = {"content_type": "text", "parts": [text]}
        message = {"author": {"role": role}, "content": content, "create_time": 1.7e9 + at}
        mapping[str(at)] = {"parent": str(at - 1), "message": message}
    return {"id": f"c{number}", "title": f"Plan {number}", "current_node": str(2 * _TURNS - 1), "mapping": mapping}
