"""Jupyter Server answers 404 for a folder whose file is renamed while it is listed, and JupyterLab opens a dialog."""

from jupyter_server.services.contents.filemanager import AsyncFileContentsManager
from tornado.web import HTTPError


def install():
    listing = AsyncFileContentsManager._dir_model

    async def again(self, path, content=True):
        try:
            return await listing(self, path, content)
        except HTTPError:
            return await listing(self, path, content)

    AsyncFileContentsManager._dir_model = again
