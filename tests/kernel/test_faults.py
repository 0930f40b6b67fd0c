"""Every fault of the wire, in every protocol, through the magic and through `chatmd run`."""

import pytest

import chatmd_jupyter as cm
from chatmd_jupyter import config, providers
from chatmd_jupyter.cli import main
from support.faults import FAULTS
from support.kernel import REPLY_TYPE
from support.scripted import PROTOCOLS

pytestmark = [
    pytest.mark.parametrize("protocol", PROTOCOLS),
    pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name),
]


# Importing an SDK takes longer than the stall faults wait for a first token.
WARM = "from chatmd_jupyter import config, providers; providers.warm(config.choose(config.load()))"


def words_of(fault):
    return ("empty reply",) if fault.name == "empty-reply" else fault.words


def assert_next_turn_is_right(server, fault):
    kept = ["First", fault.text] if fault.text else []
    assert len(server.requests) == len(fault.replies) + 1 and server.rejected == []
    assert [text for _, text in server.requests[-1].turns][:-1] == kept


def test_the_magic_keeps_the_text_and_tells_the_truth(kernel, server, fault, protocol):
    fault.arrange(server, kernel.config, default=protocol)
    assert kernel.run(WARM).status == "ok"
    ran = kernel.run("%%chat First")
    assert ran.streamed == fault.text
    assert sum(op["op"] == "status" and "again" in op["text"].lower() for op in ran.ops) >= fault.retries
    assert ran.status == ("error" if words_of(fault) else "ok")
    assert [word for word in words_of(fault) if word not in ran.error.lower()] == []
    if fault.text:
        assert (ran.reply["steps"][0]["text"], ran.reply["record"]["stop"]) == (fault.text, fault.stop)
    else:
        assert REPLY_TYPE not in ran.bundle
    server.write_config(kernel.config, default=protocol)
    assert kernel.run("%%chat Second").status == "ok"
    assert_next_turn_is_right(server, fault)


def test_the_command_keeps_the_text_and_tells_the_truth(server, tmp_path, capsys, fault, protocol):
    fault.arrange(server, default=protocol)
    providers.warm(config.choose(config.load()))
    (path := tmp_path / "x.chat.md").write_text("# %% user\nFirst\n")
    status = main(["run", str(path)])
    out, err = capsys.readouterr()
    assert (status == 0) == (fault.stop == "end" and bool(fault.text))
    assert out.strip() == fault.text and err.lower().count("again") >= fault.retries
    assert [word for word in words_of(fault) if word not in err.lower()] == []
    blocks = [(block.text, block.record.get("stop")) for block in cm.loads(path.read_text()).blocks]
    assert blocks == [("First", None), *([(fault.text, fault.stop), ("", None)] if fault.text else [])]
    server.write_config(default=protocol)
    path.write_text(path.read_text() + "Second\n")
    assert main(["run", str(path)]) == 0
    assert_next_turn_is_right(server, fault)
