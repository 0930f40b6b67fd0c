"""`chatmd lessons`."""

import subprocess
import sys
import zipfile
from pathlib import Path

from chatmd_jupyter.cli import main

ROOT = Path(__file__).parents[2]


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_changed_file_is_overwritten_only_by_force_and_a_missing_one_comes_back(tmp_path, capsys):
    folder = tmp_path / "new" / "class"
    assert main(["lessons", str(folder)]) == 0
    original = files(folder)
    (folder / "welcome.chat.md").write_text("mine")
    (folder / "data" / "bikes.csv").unlink()
    assert main(["lessons", str(folder)]) == 0
    assert files(folder) == original | {Path("welcome.chat.md"): b"mine"}
    (warning,) = capsys.readouterr().err.splitlines()
    assert "welcome.chat.md" in warning and "--force" in warning
    assert main(["lessons", str(folder), "--force"]) == 0
    assert files(folder) == original


def test_a_file_in_the_place_of_a_folder_is_refused_before_anything_is_copied(tmp_path, capsys):
    (tmp_path / "recordings").write_text("mine")
    assert main(["lessons", str(tmp_path), "--force"]) == 1
    assert "recordings is not a folder" in capsys.readouterr().err
    assert files(tmp_path) == {Path("recordings"): b"mine"}


def test_a_wheel_hands_out_the_same_lessons_as_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert (site / "chatmd_jupyter" / "__init__.py").is_file()  # So this is the copy that `-m` runs.
    subprocess.run([sys.executable, "-m", "chatmd_jupyter", "lessons", tmp_path / "wheel"], cwd=site, check=True)
    main(["lessons", str(tmp_path / "checkout")])
    assert files(tmp_path / "wheel") == files(tmp_path / "checkout")
