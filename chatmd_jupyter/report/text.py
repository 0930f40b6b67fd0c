"""The report as a table for a terminal."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from chatmd_jupyter.report import wording
from chatmd_jupyter.report.survey import Row, total_of

_GAP = "  "


def table(rows: Sequence[Row], width: int | None) -> Iterator[str]:
    """Its lines. Where a row does not fit in `width`, the figures go under the names, so that nothing is cut."""
    headings = wording.headings(rows)
    grid: list[tuple[str, str, dict[str, str], str]] = [("File", "Models", {name: name for name in headings}, "")]
    for row in rows:
        told = (wording.models(row.tally), wording.figures(row.tally, row.differs)) if row.tally else ("", {})
        grid.append((wording.one_line(row.file), *told, wording.remarks(row)))
    grid.append(("Total", "", wording.figures(total_of(rows)), ""))
    file_width, models_width = max(cell_len(line[0]) for line in grid), max(cell_len(line[1]) for line in grid)
    widths = {name: max(len(figures.get(name, "")) for _, _, figures, _ in grid) for name in headings}
    needed = sum([file_width, models_width, *widths.values()]) + len(_GAP) * (len(widths) + 1)
    fits = width is None or needed <= width
    for file, models, figures, remarks in grid:
        if not figures:
            yield _GAP.join([_padded(file, file_width if fits else 0), remarks])
            continue
        cells = {
            name: figures[name].rjust(size) if name in wording.NUMBERS else figures[name].ljust(size)
            for name, size in widths.items()
        }
        if fits:
            yield _GAP.join([_padded(file, file_width), _padded(models, models_width), *cells.values()]).rstrip()
        else:
            yield _GAP.join(filter(None, [file, models, cells.pop(wording.DATES)])).rstrip()
            yield _GAP.join(["", *cells.values()]).rstrip()
        if remarks:
            yield _GAP + remarks
    yield ""
    yield wording.summary(rows)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))
