"""The report as a page with no script, in which each chat's name leads to its hand-out."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from html import escape
from importlib.resources import files
from itertools import groupby

from chatmd_jupyter.report import wording
from chatmd_jupyter.report.survey import Row, total_of
from chatmd_jupyter.report.tally import Tally

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"


def to_page(rows: Sequence[Row], title: str, original: str | None) -> str:
    headings = wording.headings(rows)
    head = "".join(f'<th scope="col"{_class(name)}>{name}</th>' for name in ["File", "Models", *headings])
    title = escape(f"Chats in {wording.one_line(title)}")
    compared = f" The original is {escape(wording.one_line(original))}." if original else ""
    styles = (files("chatmd_jupyter.convert.handout") / "handout.css", files(__package__) / "page.css")
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="generator" content="chatmd report">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{"".join(style.read_text(encoding="utf-8") for style in styles)}</style>
</head>
<body>
<main>
<header><h1>{title}</h1>
<p>{wording.summary(rows)}</p></header>
<table>
<thead><tr>{head}</tr></thead>
{"".join(_groups(rows, headings))}<tfoot>{_sum("Total", total_of(rows), headings)}</tfoot>
</table>
<footer>Made on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC, from what the files say.{compared}</footer>
</main>
</body>
</html>
"""


def _groups(rows: Sequence[Row], headings: Sequence[str]) -> Iterator[str]:
    """The rows of each folder, with their sum where there is something to add."""
    for folder, grouped in groupby(rows, lambda row: row.folder):
        group = list(grouped)
        lines = [_row(row, headings) for row in group]
        if folder and sum(row.tally is not None for row in group) > 1:
            lines.append(_sum(f"All of {wording.one_line(folder)}", total_of(group), headings))
        yield f"<tbody>\n{''.join(lines)}</tbody>\n"


def _row(row: Row, headings: Sequence[str]) -> str:
    name, remarks = escape(wording.one_line(row.file)), escape(wording.remarks(row))
    name = f'<a href="{escape(row.link)}">{name}</a>' if row.link else name
    if row.tally is None:
        cells = f'<td class="remark" colspan="{len(headings) + 1}">{remarks}</td>'
    else:
        name += remarks and f'<div class="remark">{remarks}</div>'
        # Each name wraps as a whole, and not at its hyphens.
        models = escape(wording.models(row.tally)).replace(", ", ",</span> <span>")
        cells = f'<td class="models"><span>{models}</span></td>'
        cells += _figures(wording.figures(row.tally, row.differs), headings)
    kind = ' class="broken"' if row.is_broken else ""
    return f'<tr{kind}><th scope="row">{name}</th>{cells}</tr>\n'


def _sum(label: str, tally: Tally, headings: Sequence[str]) -> str:
    cells = _figures(wording.figures(tally), headings)
    return f'<tr class="sum"><th scope="row" colspan="2">{escape(label)}</th>{cells}</tr>\n'


def _figures(figures: dict[str, str], headings: Sequence[str]) -> str:
    shown = {name: escape(figures[name]) for name in headings}
    if shown.get(wording.SYSTEM) == (differs := wording.verdict(True)):
        shown[wording.SYSTEM] = f"<mark>{differs}</mark>"
    return "".join(f"<td{_class(name)}>{text}</td>" for name, text in shown.items())


def _class(heading: str) -> str:
    return ' class="number"' if heading in wording.NUMBERS else ""
