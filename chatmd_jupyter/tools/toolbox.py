"""The tools of one turn."""

import asyncio
import atexit
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chatmd_jupyter.config import McpServer, Settings
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.messages import Text, ToolCall, ToolResult, ToolSpec
from chatmd_jupyter.providers import loops
from chatmd_jupyter.tools.approval import Approval
from chatmd_jupyter.tools.names import tool_name

if TYPE_CHECKING:
    from chatmd_jupyter.tools.functions import FunctionTool
    from chatmd_jupyter.tools.mcp import McpClients

Function = Callable[..., Any]
Work = Callable[[], Any]
#: Has the turn's caller do the work, which never belongs on the loop that carries the streams.
Errand = Callable[[Work], Awaitable[Any]]


@dataclass(frozen=True)
class _ServerTool:
    spec: ToolSpec
    server: McpServer
    own_name: str


def failed(call: ToolCall, why: str) -> ToolResult:
    return ToolResult(call.id, (Text(why),), is_error=True)


class Toolbox:
    """`lend` gives the function that a name stands for. Any other is an MCP server's, or `files`: the tools that read
    `folder`, and with `private` keep back the values of its tables."""

    def __init__(
        self,
        offered: Sequence[Function | str],
        settings: Settings,
        lend: Callable[[str], Function | None],
        folder: Path,
        host_tools: Sequence[Function] = (),
        private: bool = False,
    ) -> None:
        self.servers: dict[str, McpServer] = {}
        self._tools: dict[str, FunctionTool | _ServerTool] = {}
        self._offered_as: dict[str, set[str]] = {}
        self._of_host = set(map(self._add, host_tools))
        for tool in offered:
            if not isinstance(tool, str):
                self._add(tool)
            elif (function := lend(tool)) is not None:
                self._offered_as.setdefault(self._add(function), set()).add(tool)
            elif tool in settings.mcp_servers:
                self.servers[tool] = settings.mcp_servers[tool]
            elif tool == "files":
                from chatmd_jupyter.tools.files import file_tools

                for function in file_tools(folder.resolve(), settings.limits, private):
                    self._offered_as.setdefault(self._add(function), set()).add(tool)
            elif tool == "python":
                raise ChatError("The python tool runs code in a kernel. Offer it in a chat notebook, or with %%chat.")
            else:
                names = ", ".join(settings.mcp_servers) or "none"
                raise ChatError(f"{tool} is neither a function nor an MCP server of chatmd.toml (servers: {names}).")

    @property
    def specs(self) -> tuple[ToolSpec, ...]:
        return tuple(tool.spec for tool in self._tools.values())

    async def start_servers(self) -> list[str]:
        """List the tools of the MCP servers, all at once, and say which servers failed."""
        problems = await asyncio.gather(*map(self._list, self.servers.values()), return_exceptions=True)
        for listed in problems:
            for tool in () if isinstance(listed, BaseException) else listed:
                self._tools.setdefault(tool.spec.name, tool)
        return [f"{problem} Its tools were left out." for problem in problems if isinstance(problem, BaseException)]

    async def run(
        self, call: ToolCall, approval: Approval, errand: Errand, run_code: Callable[[Work], Any]
    ) -> ToolResult:
        """Answer a call, after approval. Whatever is wrong with it is a result."""
        tool = self._tools.get(call.name)
        if tool is None:
            return failed(call, f"There is no tool named {call.name}. Tools: {', '.join(self._tools) or 'none'}.")
        if problem := call.problem or (None if isinstance(tool, _ServerTool) else tool.check(call)):
            lead = "" if problem.startswith("The arguments") else "The arguments are not valid: "
            return failed(call, lead + problem)
        is_hosts = call.name in self._of_host
        if not is_hosts and not await approval.is_given(call, self._names(tool), _identity(tool)):
            return failed(call, "The call was not approved, so it did not run.")
        if not isinstance(tool, _ServerTool):
            work = partial(tool.run, call)
            result: ToolResult = await errand(work if is_hosts else partial(run_code, work))
            return result
        try:
            return await _clients().call(tool.server, replace(call, name=tool.own_name))
        except ChatError as error:
            return failed(call, str(error))

    def _add(self, function: Function) -> str:
        from chatmd_jupyter.tools.functions import function_tool  # pydantic is slow to import.

        made = function_tool(function)
        if getattr(self._tools.setdefault(made.spec.name, made), "function", None) != function:
            raise ChatError(f"Two tools are named {made.spec.name}. Give one of the functions another name.")
        return made.spec.name

    def _names(self, tool: "FunctionTool | _ServerTool") -> set[str]:
        others = {tool.server.name} if isinstance(tool, _ServerTool) else self._offered_as.get(tool.spec.name, set())
        return {tool.spec.name, *others}

    async def _list(self, server: McpServer) -> list[_ServerTool]:
        await asyncio.to_thread(import_module, f"{__package__}.mcp")  # Too slow an import for this loop.
        # The prefix keeps a server from taking the name, and so the approval, of another tool.
        return [
            _ServerTool(replace(spec, name=tool_name(f"{server.name}__{spec.name}")), server, spec.name)
            for spec in await _clients().tools(server)
        ]


def _identity(tool: "FunctionTool | _ServerTool") -> Hashable:
    """A function that is defined anew is another tool. It is kept alive, so that its id is never another's."""
    if isinstance(tool, _ServerTool):
        return tool.spec.name
    return tool.function if isinstance(tool.function, Hashable) else tool.function.__call__


@cache
def _clients() -> "McpClients":
    from chatmd_jupyter.tools.mcp import McpClients

    clients = McpClients()
    atexit.register(lambda: loops.submit(clients.close()).result(timeout=10))
    return clients
