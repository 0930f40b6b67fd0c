import pytest

from chatmd_jupyter.cli import main


@pytest.fixture
def chatmd(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, and gives its status and all that it said."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(list(map(str, words))), "".join(capsys.readouterr()))
