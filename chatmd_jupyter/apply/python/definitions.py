"""Puts an excerpt's functions, methods, classes and constants in the place of those with the same names."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from chatmd_jupyter.apply import indents
from chatmd_jupyter.apply.hunks import Refused, Splice
from chatmd_jupyter.apply.placing import numbered
from chatmd_jupyter.apply.python import imports
from chatmd_jupyter.apply.python.statements import (
    Definition,
    Function,
    comments_above,
    decorators_of,
    fields_of,
    heading_of,
    is_dots,
    is_method,
    key_of,
    parsed,
    repeats,
    stands_alone,
    start_of,
)
from chatmd_jupyter.markdown.edit_marks import path_alone
from chatmd_jupyter.markdown.kinds import gaps

Scope = ast.Module | ast.ClassDef

_INDENTED = re.compile(r"[ \t]+(?:def |async def |class |@)")


@dataclass
class Excerpt:
    """What a block would do if it is a part of the file, and the signs of whether it is."""

    splices: list[Splice] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    #: What the file has beside imports, and the block does not.
    omitted: list[str] = field(default_factory=list)
    #: It has dots or a comment for what it leaves out, or is a method.
    is_plainly_a_part: bool = False
    #: It has an unchanged statement, which a model writes out only for a whole file.
    repeats: bool = False
    lacks_imports: bool = False
    doubt: str | None = None


class _NoExcerpt(Exception):
    """The block has code whose place no name tells."""


def excerpt(content: str, lines: Sequence[str], name: str) -> Excerpt | None:
    """None if the file or the block is not Python, or the block is more than imports and named things."""
    block = content.split("\n")
    module, tree = parsed(lines), parsed(block)
    at = next((at for at, line in enumerate(block) if _INDENTED.match(line)), None)
    indented = tree is None and at is not None
    if indented:
        tree = parsed(block := [*block[:at], "if 1:", *block[at:]])
    if module is None or tree is None:
        return None
    body = [one for node in tree.body for one in (node.body if indented and isinstance(node, ast.If) else [node])]
    wanted = [node for node in body if isinstance(node, imports.Import)]
    named = [node for node in body if not isinstance(node, imports.Import) and not is_dots(node)]
    merging = _Merging(block, lines, name)
    result = merging.result
    try:
        scope = merging.scope_of(named, module, indented)
        merging.merge(named, scope)
    except _NoExcerpt:
        return None
    result.splices[:0] = imports.added(wanted, module, lines, name)
    keys = {*map(key_of, named)}
    rest = [node for node in module.body if not isinstance(node, imports.Import)]
    result.omitted = [key_of(node) or f"line {node.lineno}" for node in rest if key_of(node) not in keys]
    result.omitted += ["its first comment" for line in lines[:1] if line.startswith("#") and line not in block]
    result.is_plainly_a_part = scope is not module or any(map(is_dots, body)) or bool(gaps(content, "python"))
    result.repeats = repeats(named, module.body)
    result.lacks_imports = not wanted and len(rest) < len(module.body)
    return result if named or wanted else None


def lost_fields(old: Sequence[str], new: Sequence[str]) -> str | None:
    """For a whole file: a class that is left with none of its fields, as a phrase after the file's name."""
    was, now = (
        {node.name: fields_of(node) for node in tree.body if isinstance(node, ast.ClassDef)} if tree else {}
        for tree in (parsed(old), parsed(new))
    )
    name = next((name for name, fields in was.items() if fields and now.get(name) == []), None)
    return name and f"would lose {', '.join(was[name][:5])} from {name}"


class _Merging:
    def __init__(self, block: Sequence[str], lines: Sequence[str], name: str) -> None:
        self.result, self._block, self._lines, self._name = Excerpt(), block, lines, name
        own, usual = indents.step_of(block), indents.step_of(lines)
        self._scale = usual / own if own and usual and {own, usual} <= {2, 4} else 1

    def scope_of(self, named: Sequence[ast.stmt], module: ast.Module, indented: bool) -> Scope:
        functions = [node for node in named if isinstance(node, Function)]
        are_methods = any(map(is_method, functions))
        if not (are_methods or indented):
            return module
        scopes: list[Scope] = [node for node in ast.walk(module) if isinstance(node, ast.ClassDef)]
        scopes += [] if are_methods else [module]
        keys = {*map(key_of, named)} - {None}
        shared = [len(keys & {*map(key_of, scope.body)}) for scope in scopes]
        best = [scope for scope, count in zip(scopes, shared, strict=True) if count == max(shared)]
        if len(best) == 1 and (max(shared) or best[0] is not module):
            if any(keys & {*map(key_of, scope.body)} - {*map(key_of, best[0].body)} for scope in scopes):
                raise _NoExcerpt  # Its parts belong to several classes.
            return best[0]
        if any(shared):
            raise self._ambiguous([node for scope in best for node in scope.body if key_of(node) in keys], "its class")
        if keys & {*map(key_of, module.body)} and not indented:
            return module
        raise _NoExcerpt

    def merge(self, named: Sequence[ast.stmt], scope: Scope) -> None:
        waiting: list[ast.stmt] = []
        last = None
        prefix = f"{scope.name}." if isinstance(scope, ast.ClassDef) else ""
        if len({(key_of(node), *decorators_of(node)) for node in named}) < len(named):
            raise _NoExcerpt
        for node in named:
            old = self._counterpart(node, scope)
            if old is None:
                self.result.added.append(f"{prefix}{key_of(node)}")
                waiting.append(node)
                continue
            self._insert(waiting, old, above=True)
            self._replace(node, old, f"{prefix}{key_of(node)}")
            waiting, last = [], old
        if waiting:
            last = last or next((node for node in reversed(scope.body) if isinstance(node, Definition)), None)
            if last is None:
                raise _NoExcerpt
            self._insert(waiting, last, above=False)

    def _counterpart(self, node: ast.stmt, scope: Scope) -> ast.stmt | None:
        key = key_of(node)
        same = [old for old in scope.body if key_of(old) == key]
        if key is None or (key == "__doc__" and not same):
            raise _NoExcerpt
        if not isinstance(node, Definition) and key != "__doc__":
            # `df = df.dropna()` is a further step, and `model = fit(x)` may be one.
            names = [one.id for one in ast.walk(node) if isinstance(one, ast.Name)]
            if same[1:] or names.count(key) > 1 or not (key.isupper() or names == [key] or scope.body[0].col_offset):
                raise _NoExcerpt
        if same[1:] or any(".setter" in one for one in decorators_of(node)):
            alike = [old for old in same if decorators_of(old) == decorators_of(node)]
            if len(alike) != 1:
                raise self._ambiguous(same, "its decorators") if same[1:] else _NoExcerpt
            same = alike
        hidden = (one for old in scope.body if not isinstance(old, Definition) for one in ast.walk(old))
        if not same and any(isinstance(one, Definition) and one.name == key for one in hidden):
            raise _NoExcerpt  # It is defined under an `if` or a `try`.
        if same and not (stands_alone(node, self._block) and stands_alone(same[0], self._lines)):
            raise _NoExcerpt
        return same[0] if same else None

    def _replace(self, node: ast.stmt, old: ast.stmt, label: str) -> None:
        if isinstance(node, ast.ClassDef) and isinstance(old, ast.ClassDef) and self._is_partial(node, old):
            if heading_of(node) not in ([], heading_of(old)):
                raise _NoExcerpt
            self.merge([one for one in node.body if not is_dots(one)], old)
            return
        if decorators_of(old) and not decorators_of(node):
            self.result.doubt = f"would lose the decorator @{decorators_of(old)[0]} of {label}"
        start = start_of(old)
        remarks = [] if comments_above(old, self._lines) else self._remarks(node)
        self.result.replaced.append(label)
        self.result.splices.append(Splice(start, old.end_lineno or 0, self._source(node, old, remarks)))

    def _is_partial(self, node: ast.ClassDef, old: ast.ClassDef) -> bool:
        was, now = ({one.name for one in both.body if isinstance(one, Definition)} for both in (old, node))
        end = node.end_lineno or 0
        while end < len(self._block) and self._block[end].strip()[:1] in ("", "#"):
            end += 1
        inside = {at for one in node.body for at in range(start_of(one), one.end_lineno or 0)}
        between = "\n".join(self._block[at] for at in range(node.lineno, end) if at not in inside)
        lacks = {*map(key_of, old.body)} - {*map(key_of, node.body)} - {None}
        if lacks and (any(map(is_dots, node.body)) or gaps(between, "python")):
            return True
        if now and now < was and 2 * len(now) < len(was):
            return True
        lost = [name for name in fields_of(old) if name not in {*fields_of(node), *now}]
        # A new heading or a new `__init__` may be meant to take the fields' place.
        is_remade = heading_of(node) not in ([], heading_of(old)) or "__init__" in now - was
        if lost and now and not fields_of(node) and not is_remade:
            return True
        if was - now and (2 * len(was & now) < len(was) or not repeats(node.body, old.body)):
            lost += sorted(was - now)
        if lost:
            self.result.doubt = f"would lose {', '.join(lost[:5])} from {old.name}"
        return False

    def _insert(self, nodes: Sequence[ast.stmt], beside: ast.stmt, *, above: bool) -> None:
        at = start_of(beside) - len(comments_above(beside, self._lines)) if above else beside.end_lineno or 0
        for node in nodes:
            if not stands_alone(node, self._block) or not stands_alone(beside, self._lines):
                raise _NoExcerpt
            source = self._source(node, beside, self._remarks(node))
            spaced = isinstance(node, Definition) or isinstance(beside, Definition)
            gap = [""] * spaced * (1 if beside.col_offset else 2)
            self.result.splices.append(Splice(at, at, source + gap if above else gap + source))

    def _remarks(self, node: ast.stmt) -> list[str]:
        above = comments_above(node, self._block)
        return [line for line in above if not (path_alone(line) or gaps(line, "python"))]

    def _source(self, node: ast.stmt, like: ast.stmt, remarks: list[str]) -> list[str]:
        """Its lines at the indent of `like`. Those inside a string are its value, unless it is a docstring."""
        move = indents.moving(self._block[node.lineno - 1], self._lines[like.lineno - 1], self._lines, self._scale)
        docstrings = {one.value for one in ast.walk(node) if isinstance(one, ast.Expr)}
        strings = (one for one in ast.walk(node) if isinstance(one, ast.Constant | ast.JoinedStr))
        long = [
            one
            for one in strings
            if one not in docstrings and re.search("\"\"\"|'''|\\\\$", self._block[one.lineno - 1])
        ]
        fixed = {at for one in long for at in range(one.lineno, one.end_lineno or 0)}
        own = range(start_of(node), node.end_lineno or 0)
        moved = [self._block[at] if at in fixed else move(self._block[at]) or self._block[at] for at in own]
        return [move(line) or line for line in remarks] + moved

    def _ambiguous(self, nodes: Sequence[ast.stmt], cure: str) -> Refused:
        numbers = ", ".join(str(node.lineno) for node in nodes)
        return Refused(
            f"{key_of(nodes[0])} fits more than one place in {self._name} (lines {numbers}). Ask for it with {cure}.",
            numbered(self._lines, [(start_of(node), node.lineno) for node in nodes]),
        )
