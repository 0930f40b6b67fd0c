"""`chatmd report` on what a real kernel's `%%chat` cells have saved."""

import csv
import io
import json
from datetime import UTC, datetime

from chatmd_jupyter.cli import main
from support.scripted import Stop, Tokens


def test_each_request_of_a_notebook_counts_once_and_each_reply_has_a_time(kernel, server, tmp_path, capsys):
    server.write_config(kernel.config, models={"chat": {"prices": {"input": 1000.0, "output": 0.0}}})
    server.say("Half", Stop("length"), Tokens(1, 1))
    server.say("Aside.", Tokens(2, 1))
    server.say(" and the rest.", Tokens(4, 1))
    server.say("One.", Tokens(8, 1), model="chat")
    server.say("Two.", Tokens(16, 1), model="anthropic")
    server.say("A short text.", Tokens(32, 1))
    server.say("Filed.", Tokens(64, 1))
    sources = [
        "%%chat First?",
        "%%chat --name other Second?",
        "%chat continue",
        "%%chat -m chat -m anthropic Third?",
        "%%chat --proofread\nA shortt text.",
        "%%chat --file filed.chat.md Fourth?",
    ]
    began, cells = datetime.now(UTC).replace(microsecond=0), []
    for source in sources:
        ran = kernel.run(source)
        for reply in ran.turn["replies"]:
            assert began <= datetime.fromisoformat(reply["record"]["time"]) <= datetime.now(UTC), source
        cells.append({"cell_type": "code", "source": source, "metadata": {}, "outputs": ran.outputs})
    (tmp_path / "work.ipynb").write_text(json.dumps({"nbformat": 4, "metadata": {}, "cells": cells}))

    assert main(["report", str(tmp_path), "--html", str(tmp_path / "r.html"), "--csv"]) == 0

    filed, work = csv.DictReader(io.StringIO(capsys.readouterr().out))
    names = ["turns", "live", "input_tokens", "cost", "unpriced"]
    assert [filed[name] for name in names] == ["1", "1", "64", "0.064", "0"]
    assert [work[name] for name in names] == ["4", "5", "63", "0.047", "1"]
    assert work["models"] == "chat, anthropic" and "filed.chat.md" in work["notes"]
    (page,) = (tmp_path / "r_files").glob("work*")
    assert "Aside." in page.read_text() and "Half and the rest." in page.read_text()
