"""A real PostgreSQL server on loopback."""

import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

from support.lab import free_port

_PROGRAMS = os.pathsep.join([str(Path(__file__).parents[2] / ".cache" / "postgres" / "bin"), os.environ["PATH"]])


class Postgres:
    def __init__(self):
        program = shutil.which("pg_ctl", path=_PROGRAMS)
        assert program, "micromamba create -y -p .cache/postgres -c conda-forge postgresql"
        self.folder, port = Path(tempfile.mkdtemp(prefix="chatmd-postgres-")), free_port()
        self.url = f"postgresql://class@127.0.0.1:{port}/postgres"
        self._program = program
        # It refuses to run as root.
        self._as = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        if self._as:
            shutil.chown(self.folder, "nobody")
            home = Path(program).parents[1]
            if any(not folder.stat().st_mode & stat.S_IXOTH for folder in home.parents):  # Under root's own folder.
                self._program = shutil.copytree(home, self.folder / "programs", symlinks=True) / "bin" / "pg_ctl"
        self._options = f"-p {port} -h 127.0.0.1 -k '' -c fsync=off"

    def __enter__(self):
        self._control("initdb", "-o", "--no-sync --auth=trust --username=class --encoding=UTF8 --locale=C")
        self.start()
        return self

    def __exit__(self, *error):
        self._control("stop", "-m", "immediate")
        shutil.rmtree(self.folder)

    def stop(self):
        self._control("stop", "-m", "fast")

    def start(self):
        self._control("start", "-l", "log", "-o", self._options)

    def _control(self, *words):
        command = [self._program, "-D", "data", *words]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self._as)
        assert done.returncode == 0, done.stdout + done.stderr
