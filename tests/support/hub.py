"""A real JupyterHub on loopback. Any name signs in with one password, and gets a server in a home of its own."""

import json
import os
import secrets
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from support.lab import QUIET, free_port, until


class Hub:
    """`system` is where Jupyter looks for every user's settings, as it does in /etc/jupyter.

    `lines` end jupyterhub_config.py, and `variables` are set for the hub alone.
    """

    def __init__(self, folder: Path, lines="", variables=None):
        self.folder = folder
        self.system = folder / "etc" / "jupyter"
        self.password = secrets.token_hex(16)
        self.url = f"http://127.0.0.1:{free_port()}"
        self.log = folder / "hub.log"
        settings = {
            "JupyterHub": {
                "bind_url": self.url,
                "hub_bind_url": f"http://127.0.0.1:{free_port()}",
                "authenticator_class": "dummy",
                "spawner_class": "simple",
            },
            "ConfigurableHTTPProxy": {"api_url": f"http://127.0.0.1:{free_port()}"},
            "DummyAuthenticator": {"password": self.password, "allow_all": True},
            "SimpleLocalProcessSpawner": {"home_dir_template": str(self.home("{username}"))},
            "Spawner": {
                "args": ["--allow-root", "--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly"],
                "environment": {"JUPYTER_PLATFORM_DIRS": "1", "XDG_CONFIG_DIRS": str(self.system.parent)},
                "env_keep": ["PATH", "LANG"],
                "http_timeout": 120,
            },
        }
        usual = f"from traitlets.config import Config\nc.merge(Config({settings!r}))\n"
        (folder / "jupyterhub_config.py").write_text(usual + lines)
        command = [sys.executable, "-m", "jupyterhub"]
        environment = {**os.environ, "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
        environment |= variables or {}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.terminate()  # The hub stops its proxy and its users' servers.
        self.process.wait(60)

    def home(self, user):
        return self.folder / "home" / user

    def settings_of(self, user):
        return self.home(user) / ".config" / "jupyter"

    def sign_in(self, page, user, path="/hub/login"):
        """Go through the login form, which by default starts the user's server."""
        for plugin, values in QUIET.items():
            file = self.settings_of(user) / "lab" / "user-settings" / f"{plugin}.jupyterlab-settings"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(values))
        until(self._answers, timeout=90)
        page.goto(self.url + path)
        page.get_by_label("Username").fill(user)
        page.get_by_label("Password").fill(self.password)
        page.get_by_role("button", name="Sign in").click()

    def enter(self, page, user, path):
        """The proxy does not stream, so the hub's own waiting page cannot be relied on to lead on."""
        until(lambda: f"Server {user} is ready" in self.log.read_text(), timeout=120)
        page.goto("about:blank")
        page.goto(f"{self.url}/hub/user-redirect/{path}")

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            with urllib.request.urlopen(f"{self.url}/hub/api"):
                return True
        except (urllib.error.URLError, ConnectionError):
            return False
