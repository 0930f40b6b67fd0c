"""`chatmd rows`."""

import csv
import json
import sys
from decimal import Decimal
from pathlib import Path

import pexpect
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from chatmd_jupyter.cli import main
from support.lab import until
from support.steps import Stall, Tokens

CLEAN = 'id,text\n007,"café, ""hot"""\n1.50,=A1\n'


@pytest.fixture(autouse=True)
def echo(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.default = lambda request: request.prompt


def rows(name, data, *flags):
    if data is not None:
        Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return main(["rows", name, f"out{Path(name).suffix}", "--prompt", "{text}", *flags])


@pytest.mark.parametrize(
    ("data", "separator"),
    [
        (CLEAN, ","),
        (CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), ","),
        (CLEAN.encode("utf-16"), ","),
        ('Tickets;\n\nid;text\n007;"café, ""hot"""\n\n1.50;=A1\n'.encode("cp1252"), ";"),
    ],
)
def test_a_csv_keeps_its_cells_and_an_answer_is_no_formula(data, separator):
    assert rows("in.csv", data) == 0
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file, delimiter=separator)) == [
            ["id", "text", "answer", "error"],
            ["007", 'café, "hot"', 'café, "hot"', ""],
            ["1.50", "=A1", "'=A1", ""],
        ]


@pytest.mark.parametrize(
    ("data", "flags", "written"),
    [
        ("text\na\n\nb\n", [], "text,answer,error\na,a,\n,,\nb,b,\n"),
        ("text\na;b\nc;d\n", [], "text,answer,error\na;b,a;b,\nc;d,c;d,\n"),
        ("text\n-1,5\n2,5\n", [], "text;answer;error\n-1,5;-1,5;\n2,5;2,5;\n"),
        (",,text\nA,1,a\nA,2,b\n", [], ",,text,answer,error\nA,1,a,a,\nA,2,b,b,\n"),
        ("id,text,,\n1,a,x,y\n2,b,x,y\n", [], "id,text,,,answer,error\n1,a,x,y,a,\n2,b,x,y,b,\n"),
        ("Survey,2024,\nid,text,n\n1,text,2\n", [], "id,text,n,answer,error\n1,text,2,text,\n"),
        ("sep=;\nid;text\n1;a,b\n", [], "id;text;answer;error\n1;a,b;a,b;\n"),
        ("id:text\n1:a,b\n", ["--delimiter", ":"], "id:text:answer:error\n1:a,b:a,b:\n"),
        ("text\na,b\nc;d\n", ["-d", "tab"], "text\tanswer\terror\na,b\ta,b\t\nc;d\tc;d\t\n"),
        ("n;text\n1,5;2.5e0\n", ["--schema", "s.json"], "n;text;answer;error\n1,5;2.5e0;2,5;\n"),
        ("n;text\n1;2.5\n", ["--schema", "s.json"], "n;text;answer;error\n1;2.5;2.5;\n"),
    ],
    ids=range(11),
)
def test_a_csv_keeps_its_rows_its_header_its_delimiter_and_its_decimal_mark(data, flags, written):
    Path("s.json").write_text('{"type": "number"}')
    assert rows("in.csv", data, *flags) == 0 and Path("out.csv").read_text() == written


def test_parquets_narrow_floats_are_sent_short_and_it_takes_no_delimiter(server, capsys):
    pq.write_table(pa.table({"text": pa.array([0.1], pa.float32())}), "in.parquet")
    assert rows("in.parquet", None, "-d", ";") == 1 and "for a CSV" in capsys.readouterr().err
    assert rows("in.parquet", None) == 0 and server.requests[0].prompt == "0.1"


def test_json_lines_and_parquet_keep_their_values_and_get_typed_columns(server):
    server.default = '{"id": -3, "tags": ["a"]}'
    fields = {"id": {"type": "integer"}, "tags": {"type": "array", "items": {"type": "string"}}}
    Path("s.json").write_text(json.dumps({"type": "object", "properties": fields, "required": [*fields]}))
    assert rows("in.jsonl", '{"id":1.10,"text":"a"}\n\n{}\n', "--schema", "s.json") == 0
    assert Path("out.jsonl").read_text().splitlines() == [
        '{"id":1.10,"text":"a", "id_new": -3, "tags": ["a"], "error": null}',
        '{"id_new": null, "tags": null, "error": null}',
    ]
    pq.write_table(table := pa.table({"id": [Decimal("1.10")], "text": ["a"]}), "in.parquet")
    assert rows("in.parquet", None, "--schema", "s.json") == 0
    assert pq.read_table("out.parquet").to_pylist() == [
        table.to_pylist()[0] | {"id_new": -3, "tags": '["a"]', "error": None}
    ]


def test_a_trial_a_cap_and_a_failure_are_each_carried_on_from(server, capsys):
    server.write_config(models={"chat": {"prices": {"input": 0, "output": 100}}})
    server.default = ["yes", Tokens(10, 100)]
    flags = ["--choices", "yes,no", "--jobs", "1"]
    assert rows("in.csv", "text\na\nb\nc\nd\n", "--trial", "1", *flags) == 0
    assert "would cost about $0.0400 with chat" in capsys.readouterr().err
    assert rows("in.csv", None, "--max-cost", "0.005", *flags) == 1
    told = "2 rows were not asked. The $0.0100 spent has passed this run's cap of $0.0050. Raise max_cost (--max-cost"
    assert told in capsys.readouterr().err and not Path("out.csv").exists()
    server.say("Perhaps")
    server.say("Perhaps")
    assert rows("in.csv", None, *flags) == 1
    told = capsys.readouterr().err
    assert "Row 3" in told and 'not just one of ["yes", "no"]' in told and "repeat the command with --force" in told
    assert rows("in.csv", None, *flags) == 1 and "--force" in capsys.readouterr().err
    assert rows("in.csv", None, "--force", *flags) == 0
    assert Path("out.csv").read_text().count(",yes,") == 4
    assert [request.turns[0][1] for request in server.requests] == list("abccdc")


@pytest.mark.parametrize(
    ("name", "data", "said"),
    [
        ("in.csv", "id,text\n" + "1,a\n" * 300 + "2,b,c\n", "line 302"),
        ("in.csv", 'id,text\n1,"a\n', "quotes"),
        ("in.csv", "id,body\n1,a\n", "no column 'text'"),
        ("in.csv", "", "empty"),
        ("in.jsonl", '{"text": "a"}\n[1]\n', "line 2"),
        ("in.parquet", "text", "Parquet"),
        ("in.xlsx", "", ".csv"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_before_any_request(server, capsys, name, data, said):
    assert rows(name, data) == 1
    assert said in capsys.readouterr().err and server.requests == []


def test_a_terminal_shows_the_bar_and_after_ctrl_c_the_command_carries_on(server):
    server.write_config(models={"chat": {"prices": {"input": 0, "output": 100}}})
    server.say("one", Tokens(10, 100))
    server.say(Stall())
    Path("in.csv").write_text("text\na\nb\n")
    words = ["-m", "chatmd_jupyter", "rows", "in.csv", "out.csv", "-p", "{text}", "-j", "1"]
    with pexpect.spawn(sys.executable, words, encoding="utf-8", timeout=60) as terminal:
        terminal.expect(r"█░+ 1/2 rows · 0 errors · \$0.0100 · chat · \d:\d\d:\d\d left")
        until(lambda: len(server.requests) == 2)
        terminal.sendintr()
        assert "carries on" in terminal.read() and terminal.wait() == 130
    assert rows("in.csv", None) == 0 and [request.prompt for request in server.requests] == list("abb")


def test_a_trial_prints_json_and_a_terminal_also_shows_the_row(server, capsys):
    server.default = "fine"
    assert rows("in.csv", "text\n\nIt broke\nlast\n", "--trial", "1") == 0
    assert capsys.readouterr().out == '["fine"]\n'
    words = ["-m", "chatmd_jupyter", "rows", "in.csv", "out.csv", "-p", "{text}", "--trial", "1"]
    with pexpect.spawn(sys.executable, words, encoding="utf-8", timeout=60) as terminal:
        terminal.expect(r'2  It broke +→  \["fine"\]')


def test_an_out_that_appears_during_the_run_is_left_alone(server):
    server.default = lambda request: Path("out.csv").write_text("mine") and "answer"
    assert rows("in.csv", "text\na\n") == 1 and Path("out.csv").read_text() == "mine"
