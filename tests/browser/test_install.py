"""The main job, in clean environments outside the checkout. These take minutes each: `make test-install`."""

import os
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version
from playwright.sync_api import expect

from support.chat_notebook import ChatNotebook
from support.environments import ROOT, run
from support.lab import Lab, LabServer
from support.magic_notebook import MagicNotebook
from support.scripted import Gate
from support.side_chat import SideChat, write_notebook

pytestmark = [pytest.mark.install, pytest.mark.timeout(1500)]

OLDEST_PYTHON, NEWEST_PYTHON = "3.11", "3.15"
NODE_PROGRAMS = {"node", "nodejs", "npm", "npx", "corepack", "yarn", "jlpm"}


@pytest.fixture(scope="module")
def without_node(tmp_path_factory):
    """An environment whose PATH has every program but Node's."""
    folder = tmp_path_factory.mktemp("bin")
    for program in [*Path("/usr/bin").iterdir(), Path(shutil.which("micromamba"))]:
        if program.name not in NODE_PROGRAMS:
            (folder / program.name).symlink_to(program)
    return {**os.environ, "PATH": str(folder)}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The sdist of the last commit, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("built")
    run("git", "clone", ROOT, folder / "clone")
    run(sys.executable, "-m", "build", "--outdir", folder, folder / "clone")
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


@pytest.fixture
def environment(tmp_path):
    def create(version):
        run("micromamba", "create", "-y", "-p", tmp_path / "env", "-c", "conda-forge", f"python={version}", "pip")
        return tmp_path / "env" / "bin" / "python"

    return create


@pytest.fixture
def main_job(context, server, tmp_path, without_node):
    def check(python):
        chatmd = python.with_name("chatmd")
        lab_server = LabServer(tmp_path / "home", str(python), {"PATH": f"{python.parent}:{without_node['PATH']}"})
        page = context.new_page()
        try:
            server.write_config(lab_server.config)
            run(chatmd, "lessons", folder := lab_server.root / "chats", cwd=tmp_path)
            assert (folder / "welcome.chat.md").exists()
            lab = Lab(page, lab_server, folder)
            ChatNotebook.open(lab).stream_a_first_reply(server)
            notebook = MagicNotebook.open(lab, "%%chat -m anthropic\nOne", "%%chat -m responses\nTwo")
            notebook.run(1)
            server.say("Streaming", gate := Gate())
            expect(notebook.start(2)).to_contain_text("Streaming")
            gate.open()
            expect(notebook.finished(2)).to_contain_text("Streaming")
            assert len(server.requests[-1].turns) == 3
            notebook.save()
            lab.command("application:close-all")
            write_notebook(folder / "side.ipynb", a="1 + 1")
            lab.open("side.ipynb")
            SideChat(lab, server).edit_and_undo()
        finally:
            page.close()
            lab_server.stop()
        (tmp_path / "x.chat.md").write_text("# %% user\nHi\n")
        assert "scripted reply" in run(chatmd, "run", "x.chat.md", cwd=tmp_path)

    return check


def test_the_wheel_and_the_sdist_carry_the_built_extension(built):
    with zipfile.ZipFile(built["wheel"]) as wheel, tarfile.open(built["sdist"]) as sdist:
        names = [wheel.namelist(), sdist.getnames()]
    for listed in names:
        assert any("remoteEntry" in name for name in listed) and any("standalone.js" in name for name in listed)
        assert not any("node_modules" in name for name in listed)


def test_the_wheel_works_with_the_oldest_python_and_libraries_that_we_claim(built, environment, main_job, without_node):
    python = environment(OLDEST_PYTHON)
    run(python, "-m", "pip", "install", built["wheel"], *oldest_releases(built["wheel"]), env=without_node)
    assert run(python, "-m", "jupyterlab", "--version").startswith("4.4.")
    main_job(python)


def oldest_releases(wheel):
    """What the wheel always needs, each held to the oldest minor release that it allows."""
    with zipfile.ZipFile(wheel) as archive:
        metadata = archive.read(next(name for name in archive.namelist() if name.endswith("/METADATA"))).decode()
    for line in metadata.splitlines():
        if line.startswith("Requires-Dist: ") and "extra ==" not in line:
            requirement = Requirement(line.removeprefix("Requires-Dist: "))
            floor = Version(next(bound.version for bound in requirement.specifier if bound.operator == ">="))
            yield f"{requirement.name}=={floor.major}.{floor.minor}.*"


def test_the_sdist_works_with_the_newest_python_beside_other_extensions(built, environment, main_job, without_node):
    python = environment(NEWEST_PYTHON)
    run(python, "-m", "pip", "install", built["sdist"], "jupytext", "jupyter-collaboration", env=without_node)
    main_job(python)


def test_a_git_url_installs_with_no_node_on_the_path(environment, main_job, without_node):
    python = environment(OLDEST_PYTHON)
    run(python, "-m", "pip", "install", f"git+{ROOT.as_uri()}", env=without_node)
    main_job(python)
