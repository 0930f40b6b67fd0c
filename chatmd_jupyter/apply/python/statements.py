"""What a statement defines, and which lines are its own."""

import ast
import warnings
from collections.abc import Sequence

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef


def parsed(lines: Sequence[str]) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse("\n".join(lines))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def key_of(node: ast.stmt) -> str | None:
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
        case ast.Expr(value=ast.Constant(value=str())):
            return "__doc__"
    return None


def is_dots(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and node.value.value is ...


def is_method(node: Function) -> bool:
    first = [argument.arg for argument in (*node.args.posonlyargs, *node.args.args)][:1]
    return first in (["self"], ["cls"]) or "staticmethod" in decorators_of(node)


def decorators_of(node: ast.stmt) -> list[str]:
    return [ast.unparse(one) for one in getattr(node, "decorator_list", ())]


def heading_of(node: ast.ClassDef) -> list[str]:
    return [ast.unparse(one) for one in (*node.decorator_list, *node.bases, *node.keywords)]


def fields_of(node: ast.ClassDef) -> list[str]:
    """The names that its body assigns or annotates."""
    assignments = (one for one in node.body if isinstance(one, ast.Assign | ast.AnnAssign))
    names = (name for one in assignments for name in ast.walk(one) if isinstance(name, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def repeats(nodes: Sequence[ast.stmt], old: Sequence[ast.stmt]) -> bool:
    keys = {*map(key_of, nodes)} - {"__doc__"}
    return bool({*map(ast.dump, nodes)} & {ast.dump(node) for node in old if key_of(node) in keys})


def start_of(node: ast.stmt) -> int:
    return min(one.lineno for one in (node, *getattr(node, "decorator_list", ()))) - 1


def stands_alone(node: ast.stmt, lines: Sequence[str]) -> bool:
    before = lines[node.lineno - 1].encode(errors="replace")[: node.col_offset]
    after = lines[(node.end_lineno or 0) - 1].encode(errors="replace")[node.end_col_offset :]
    return not before.strip() and after.strip()[:1] in (b"", b"#")


def comments_above(node: ast.stmt, lines: Sequence[str]) -> list[str]:
    start = end = start_of(node)
    while start and lines[start - 1].lstrip().startswith("#") and not lines[start - 1].startswith("#!"):
        start -= 1
    return list(lines[start:end])
