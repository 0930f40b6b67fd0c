"""A real kernel, driven as a front end would drive it."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty

from jupyter_client.manager import KernelManager

REPLY_TYPE = "application/vnd.chatmd.reply+json"


@dataclass
class Ran:
    """What one execute request gave. `outputs` are as a notebook would save them."""

    status: str = ""
    outputs: list = field(default_factory=list)
    messages: list = field(default_factory=list)
    prompts: list = field(default_factory=list)
    payload: list = field(default_factory=list)

    @property
    def ops(self):
        sent = [m["content"]["data"] for m in self.messages if m["msg_type"] == "comm_msg"]
        return [op for data in sent if data["method"] == "custom" for op in data["content"]["ops"]]

    @property
    def streamed(self):
        return "".join(op.get("s", op.get("c")) for op in self.ops if op["op"] in ("text", "open", "code", "close"))

    @property
    def bundle(self):
        return [output["data"] for output in self.outputs if "data" in output][-1]

    @property
    def turn(self):
        return self.bundle[REPLY_TYPE]

    @property
    def reply(self):
        return self.turn["replies"][self.turn["kept"]]

    @property
    def error(self):
        return "\n".join(line for output in self.outputs for line in output.get("traceback", []))

    @property
    def text(self):
        return "".join(output.get("text") or output.get("data", {}).get("text/plain", "") for output in self.outputs)


class Kernel:
    def __init__(self, folder: Path, env=None, python=sys.executable):
        self.folder = folder
        self.manager = KernelManager()
        self.manager.kernel_spec.argv[0] = python
        self.manager.start_kernel(cwd=str(folder), env={**os.environ, **(env or {})})
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(60)

    def run(self, code, cell=None, chatmd=None, answers=(), stdin=True, when=None, metadata=None):
        """`when(ran)` is called after each message until it returns true; then the kernel is interrupted."""
        metadata = (metadata or {}) | ({"cellId": cell} if cell else {}) | ({"chatmd": chatmd} if chatmd else {})
        content = {"code": code, "silent": False, "store_history": True, "allow_stdin": stdin, "stop_on_error": False}
        request = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(request)
        ran, answers, places = Ran(), list(answers), {}
        while True:
            if self.client.stdin_channel.msg_ready():
                ran.prompts.append(self.client.get_stdin_msg()["content"]["prompt"])
                if answers:
                    self.client.input(answers.pop(0))
            if when and when(ran):
                self.manager.interrupt_kernel()
                when = None
            try:
                message = self.client.get_iopub_msg(timeout=0.01)
            except Empty:
                continue
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            ran.messages.append(message)
            kind, content = message["msg_type"], message["content"]
            if kind == "update_display_data":
                places[content["transient"]["display_id"]]["data"] = content["data"]
            elif kind == "stream" and ran.outputs and ran.outputs[-1].get("name") == content["name"]:
                # A kernel flushes on a timer, so one `print` can arrive as several messages.
                ran.outputs[-1]["text"] += content["text"]
            elif kind in ("stream", "error", "display_data", "execute_result"):
                ran.outputs.append({"output_type": kind, **content})
                places[content.get("transient", {}).get("display_id")] = ran.outputs[-1]
            elif content.get("execution_state") == "idle":
                break
        while (reply := self.client.get_shell_msg(timeout=60))["msg_type"] != "execute_reply":
            pass
        ran.status, ran.payload = reply["content"]["status"], reply["content"].get("payload", [])
        return ran

    def value(self, expression):
        """The repr of an expression."""
        ran = self.run(expression)
        assert ran.status == "ok", ran.error
        return ran.text

    def stop(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)
