"""The widget that a `%%chat` reply streams into. It has no state: frames go to the reply view as custom messages."""

from functools import cache
from importlib.resources import files

import anywidget
import traitlets


class ReplyWidget(anywidget.AnyWidget):
    _esm = traitlets.Unicode().tag(sync=True)

    def __init__(self, with_extension: bool) -> None:
        """Every instance carries its module's source, so the whole view is sent only where the page lacks it."""
        super().__init__(_esm=_module("kernel/widget.js" if with_extension else "static/standalone.js"))

    def close(self) -> None:
        if self.comm is not None:
            self.layout.close()
        super().close()


@cache
def _module(name: str) -> str:
    return files("chatmd_jupyter").joinpath(name).read_text(encoding="utf-8")
