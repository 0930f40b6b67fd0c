"""What the rows share: the scripted model, JupyterLab and Chromium, each started when it is first needed."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nbformat
from playwright.sync_api import BrowserContext, CDPSession, sync_playwright

from benchmarks import peers
from support.lab import Lab, LabServer
from support.scripted import ScriptedServer

# Lines for a child program, which set `peak` in bytes. Linux carries a parent's peak into its child's ru_maxrss.
PEAK_MEMORY = r"""
import re, resource, sys
if sys.platform == "linux":
    peak = int(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1]) * 1024
else:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
"""
LOAD = "%load_ext chatmd_jupyter"
PATIENCE_MS = 600_000
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


class Stage(ExitStack):
    def __init__(self, repeats: int) -> None:
        super().__init__()
        self.repeats = repeats
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.model = self.enter_context(ScriptedServer())
        self.model.write_config(self.home / ".jupyter")
        self.environment = {
            "HOME": str(self.home),
            "USERPROFILE": str(self.home),
            "JUPYTER_CONFIG_DIR": str(self.home / ".jupyter"),
            "JUPYTER_DATA_DIR": str(self.home / "data"),
            **peers.OFFLINE,
        }

    @cached_property
    def peer_python(self) -> Path:
        return peers.install()

    @property
    def chatlas(self) -> str:
        """The cell with which a chatlas user begins. It speaks the same protocol as our default entry."""
        settings = f"base_url='{self.model.url}/v1', model='scripted-chat', api_key='unused'"
        return f"from chatlas import ChatOpenAICompletions\nchat = ChatOpenAICompletions({settings})"

    @contextmanager
    def lab(self) -> Iterator[Lab]:
        """A new page of JupyterLab, in a new folder."""
        page = self._browser.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("dialog", lambda dialog: dialog.accept())
        try:
            lab = Lab(page, self._server, Path(tempfile.mkdtemp(prefix="b", dir=self._server.root)))
            lab.start()
            yield lab
        finally:
            page.close()
            self._server.end_sessions()
            self.model.requests.clear()

    @contextmanager
    def notebook(self, sources: Sequence[str], peer: bool = False) -> Iterator[Lab]:
        """A notebook with a new kernel, ours or the peers', whose first cell has run."""
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
        notebook.metadata["kernelspec"] = {"name": self._peer_kernel if peer else "python3", "display_name": "Python"}
        with self.lab() as lab:
            lab.open("n.ipynb", nbformat.writes(notebook))
            settle(lab)
            run_cell(lab, 0)
            yield lab

    def versions(self) -> str:
        found = [f"{name} {version(name)}" for name in ("jupyterlab", "ipykernel", "markdown-it-py")]
        if "_browser" in vars(self) and self._browser.browser:
            found.append(f"Chromium {self._browser.browser.version}")
        return ", ".join(found + (peers.versions(self.peer_python) if "peer_python" in vars(self) else []))

    @cached_property
    def _peer_kernel(self) -> str:
        folder = self.home / "data" / "kernels" / "peers"
        folder.mkdir(parents=True)
        argv = [str(self.peer_python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        spec = {"argv": argv, "display_name": "Peers", "language": "python", "metadata": {"debugger": True}}
        (folder / "kernel.json").write_text(json.dumps(spec))
        return folder.name

    @cached_property
    def _server(self) -> LabServer:
        server = LabServer(self.home, env=self.environment)
        self.callback(server.stop)
        return server

    @cached_property
    def _browser(self) -> BrowserContext:
        found = (
            os.environ.get("CHROMIUM")
            or shutil.which("chromium-headless-shell")
            or shutil.which("chromium")
            or shutil.which("chromium-browser")
        )
        browser = self.enter_context(sync_playwright()).chromium.launch(executable_path=found, args=_FLAGS)
        self.callback(browser.close)
        context = browser.new_context(viewport={"width": 1280, "height": 900})
        context.add_init_script(path=Path(__file__).with_name("probe.js"))
        return context


class BrowserClock:
    """The processor time of the page's main thread: scripts, style, layout and paint."""

    def __init__(self, lab: Lab) -> None:
        self._session: CDPSession = lab.page.context.new_cdp_session(lab.page)
        self._session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def __call__(self) -> float:
        metrics = self._session.send("Performance.getMetrics")["metrics"]
        return float(next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration"))


def settle(lab: Lab) -> None:
    """Wait until the page has had next to nothing to do for half a second."""
    clock = BrowserClock(lab)
    before = -1.0
    while (now := clock()) - before > 0.02:
        before = now
        lab.page.wait_for_timeout(500)


def run_cell(lab: Lab, index: int) -> None:
    lab.page.evaluate("index => probe.run(index).then(() => null)", index)
    check_cell(lab, index)


def check_cell(lab: Lab, index: int) -> list[dict[str, Any]]:
    """The outputs of a cell that has run without an error."""
    cell = lab.page.evaluate("index => jupyterapp.shell.currentWidget.model.cells.get(index).toJSON()", index)
    outputs: list[dict[str, Any]] = cell["outputs"]
    assert cell["execution_count"] and not any(output["output_type"] == "error" for output in outputs), cell
    return outputs
