"""A real JupyterLab server on loopback, and a page of it as a user drives it."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import nbformat
from playwright.sync_api import Page, expect

QUIET = {"@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False}}
_CLEAR = """async () => {
  const open = [...jupyterapp.shell.widgets('main')];
  await jupyterapp.commands.execute('launcher:create', { cwd: '' });
  open.forEach(widget => widget.dispose());
  document.querySelectorAll('.jp-Notification-Toast-Close').forEach(button => button.click());
}"""

# On a page that is handed on, a new document can lose the focus while it loads.
_IS_CURRENT = """widget => {
  if (jupyterapp.shell.currentWidget === widget) return widget.context.isReady;
  jupyterapp.shell.activateById(widget.id);
}"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, timeout=30, pause=time.sleep):
    """Wait for `condition()` to be true, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition did not come true in time."
        pause(0.05)
    return value


class LabServer:
    def __init__(self, home: Path, python=sys.executable, env=None, forks=False):
        self.root = home / "work"
        self.config = home / ".jupyter"
        self.token = secrets.token_hex(16)
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        self.root.mkdir(parents=True)
        for plugin, values in QUIET.items():
            path = self.config / "lab" / "user-settings" / f"{plugin}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(values))
        if forks:
            (self.config / "jupyter_server_config.py").write_text(
                f"import sys; sys.path.append({str(Path(__file__).parents[1])!r})\n"
                "from support import forked_kernels, steady_listing\n"
                "forked_kernels.install(); steady_listing.install()\n"
            )
        self.log = home / "server.log"
        options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
        self._command = [python, "-m", *self.application(), *options]
        self._environment = {
            **os.environ,
            "HOME": str(home),
            "JUPYTER_CONFIG_DIR": str(self.config),
            "JUPYTER_DATA_DIR": str(home / "data"),
            "PATH": os.pathsep.join([str(Path(python).parent), os.environ["PATH"]]),
            **(env or {}),
        }
        self.start()

    def application(self):
        """The module to run, and its own options."""
        return [
            "jupyterlab",
            f"--IdentityProvider.token={self.token}",
            "--expose-app-in-browser",
            "--JupyterNotebookApp.expose_app_in_browser=True",
            "--LabApp.extension_manager=readonly",
            # Each page would have the server start Node, to see whether JupyterLab needs building.
            "--ServerApp.tornado_settings={'page_config_data': {'buildAvailable': False, 'buildCheck': False}}",
        ]

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, cwd=self.root, env=self._environment, stdout=log, stderr=log)
        until(self._answers, timeout=90)

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.api("status")
        except (urllib.error.URLError, ConnectionError):
            return False

    def api(self, path, method="GET"):
        headers = {"Authorization": f"token {self.token}"}
        with urllib.request.urlopen(
            urllib.request.Request(f"{self.url}/api/{path}", None, headers, method=method)
        ) as r:
            return json.loads(r.read() or "null")

    def end_sessions(self):
        for session in self.api("sessions"):
            self.api(f"sessions/{session['id']}", "DELETE")

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:  # It can wait for ever for a kernel that is just starting.
            self.process.kill()
            self.process.wait()


@dataclass
class Lab:
    """One test's page, and its own folder under the server's root."""

    page: Page
    server: LabServer
    folder: Path

    def path(self, name):
        """The server's path of a file in this test's folder."""
        return f"{self.folder.name}/{name}"

    def start(self):
        """Load JupyterLab in a workspace of this test's own, with the file browser in its folder."""
        name = self.folder.name
        self.page.goto(f"{self.server.url}/lab/workspaces/{name}?token={self.server.token}")
        self.restored()
        self.command("filebrowser:go-to-path", path=name)

    def restored(self):
        self.page.wait_for_function("window.jupyterapp !== undefined")
        self.page.evaluate("window.jupyterapp.restored.then(() => null)")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def take_over(self):
        """Go on in a page that another test has used."""
        self.clear()  # Again, for what that test was still opening.
        expect(self.page.locator(".jp-toast-message")).to_have_count(0)
        self.command("filebrowser:go-to-path", path=f"/{self.folder.name}")

    def clear(self):
        """Close all that is open, with no question about saving."""
        self.page.unroute_all(behavior="ignoreErrors")
        self.restored()
        self.page.evaluate(_CLEAR)

    def command(self, command, /, **args):
        self.page.evaluate("([id, args]) => jupyterapp.commands.execute(id, args).then(() => null)", [command, args])

    def open(self, name, text=None, factory=None, busy=False):
        """Open a file, written first if `text` is given, and wait for its kernel, unless that is held `busy`."""
        if text is not None:
            (self.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        if self.page.url == "about:blank":
            self.start()
        args = {"path": self.path(name), **({"factory": factory} if factory else {})}
        opened = self.page.evaluate_handle("args => jupyterapp.commands.execute('docmanager:open', args)", args)
        self.page.wait_for_function(_IS_CURRENT, arg=opened)
        if factory != "Editor" and not busy:
            self.kernel_idle()

    def open_notebook(self, *sources, name="n.ipynb"):
        """Open an ordinary notebook with these code cells."""
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
        notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3", "language": "python"}
        self.open(name, nbformat.writes(notebook))

    def kernel_idle(self):
        """No proof that a cell has ended: while one runs, the page shows "idle" for a moment after a comm message."""
        self.page.wait_for_function("jupyterapp.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'")

    def until(self, condition, timeout=30):
        return until(condition, timeout, lambda seconds: self.page.wait_for_timeout(seconds * 1000))
