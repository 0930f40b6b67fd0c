"""Calls in a block with no record, as chat.md for VS Code writes them, and which result answers which."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import unescape

from chatmd_jupyter.document.calls.syntax import Element, elements, guessed_value, without
from chatmd_jupyter.document.lines import without_blank_edges
from chatmd_jupyter.document.record import strict_json
from chatmd_jupyter.document.results import result_id, result_text
from chatmd_jupyter.document.sections import served_sections
from chatmd_jupyter.markdown.fences import fenced
from chatmd_jupyter.messages import ToolCall


@dataclass
class Served:
    """A step that an agent took by itself: its words, its calls, and the text of each one's result by its place."""

    words: str
    calls: list[Element] = field(default_factory=list)
    results: dict[int, str] = field(default_factory=dict)

    def __str__(self) -> str:
        """For a model, which has none of the agent's tools."""
        parts = [self.words]
        for at, element in enumerate(self.calls):
            arguments = json.dumps(dict(call_of(element, at).arguments), ensure_ascii=False)
            parts.append(f"[The tool {element.name} was called with {arguments}]")
            if at in self.results:
                parts[-1] += f"\n{fenced(result_text(self.results[at]), 'result')}"
        return "\n\n".join(filter(None, parts))


def call_of(element: Element, place: int) -> ToolCall:
    """The file's own id is not used: it may be of a form that this provider refuses."""
    arguments = {name: guessed_value(*value) for name, value in element.values.items()}
    problem = None
    if element.arguments is not None:
        try:
            given = strict_json(unescape(element.arguments).strip() or "{}")
        except ValueError:
            given = None
        if isinstance(given, dict):
            arguments = given
        else:
            arguments, problem = {"arguments": element.arguments}, "The arguments are not a JSON object."
    return ToolCall(f"call_{place + 1}", element.name, arguments, problem)


def answers(calls: Sequence[Element], results: Sequence[str]) -> dict[int, int]:
    """For each call's place, its result's. A result goes to the call that it names, or else to the first one open."""
    found: dict[int, int] = {}
    named: dict[str, list[int]] = {}
    for at in reversed(range(len(calls))):
        named.setdefault(calls[at].id, []).append(at)
    ids = [result_id(result) for result in results]
    for place, name in enumerate(ids):
        if name and named.get(name):
            found[named[name].pop()] = place
    unanswered = [at for at in range(len(calls)) if at not in found]
    found |= zip(unanswered, (place for place, name in enumerate(ids) if not name), strict=False)
    return dict(sorted(found.items()))


def split_served(text: str) -> tuple[list[Served], str]:
    """The steps that the server sections record, and the text after them. Their calls never run."""
    if "## %%" not in text:
        return [], text
    steps: list[Served] = []
    words: list[str] = []
    results: list[str] = []
    for name, content in served_sections(text):
        if name == "server_tool_results":
            results.append(content.strip())
            continue
        calls = list(elements(content)) if name == "server_tool" else []
        if said := without_blank_edges(without(content, calls)):
            words.append(said)
        if steps and not words:
            steps[-1].calls += calls
        elif calls:
            steps.append(Served("\n\n".join(words), calls))
            words = []
    places = [(step, at) for step in steps for at in range(len(step.calls))]
    matched = answers([step.calls[at] for step, at in places], results)
    for call, result in matched.items():
        step, at = places[call]
        step.results[at] = results[result]
    taken = set(matched.values())
    strays = [result_text(content) for at, content in enumerate(results) if at not in taken]
    return steps, "\n\n".join([*(fenced(stray, "result") for stray in strays if stray), *words])
