"""A chat notebook's turn, the preview of one, and its summary."""

from chatmd_jupyter.engine.options import Options
from chatmd_jupyter.engine.stopping import stop_on_interrupt
from chatmd_jupyter.engine.store import Home
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.kernel.channel import Call
from chatmd_jupyter.kernel.hosts import ChatNotebookHost, conversation_in
from chatmd_jupyter.kernel.paths import locate
from chatmd_jupyter.kernel.preview import request_bundle
from chatmd_jupyter.messages import Status
from chatmd_jupyter.stores.cells.store import CellStore
from chatmd_jupyter.stores.page import NotebookStore, document_of


def answer(call: Call) -> None:
    """Takes the chat's `path`, the `models` to compare if there are several, and any `notebook` beside it."""
    store = NotebookStore(call, locate(call.shell, call.args["path"]))
    conversation = conversation_in(call.shell, store, _host(call), Options())
    turn = conversation.compare(models)[0] if (models := call.args["models"]) else conversation.ask()
    with stop_on_interrupt(turn):
        turn.wait()


def request(call: Call) -> str:
    """What `text` would send, as Markdown."""
    store = CellStore(Home.of(locate(call.shell, call.args["path"])), document_of(call.args["text"]))
    conversation = conversation_in(call.shell, store, _host(call), Options())
    return request_bundle(conversation.preview().as_json())["text/markdown"]


def compact(call: Call) -> None:
    store = NotebookStore(call, locate(call.shell, call.args["path"]))
    turn = conversation_in(call.shell, store, ChatNotebookHost(call), Options()).compact()
    with stop_on_interrupt(turn):
        for event in turn:
            if isinstance(event, Status):
                call.send({"waiting": event.text, "progress": event.progress})
    if (reply := turn.reply).error:
        is_part = reply.transcript and reply.stop_reason == "incomplete"
        added = f" A summary was added. {reply.notices[-1]}" if is_part else ""
        raise ChatError(f"Compact did not finish. {reply.error}{added}")


def _host(call: Call) -> ChatNotebookHost:
    if not call.args.get("notebook"):
        return ChatNotebookHost(call)
    from chatmd_jupyter.kernel.side.host import SideHost  # Its tools need pydantic, which is slow to import.

    return SideHost(call)
