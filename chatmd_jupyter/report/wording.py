"""A report's figures in words, the same in a terminal and on the page."""

from collections.abc import Sequence

from chatmd_jupyter.control_codes import visible
from chatmd_jupyter.document.footer import price
from chatmd_jupyter.report.survey import Row, total_of
from chatmd_jupyter.report.tally import Tally

NUMBERS = ("Turns", "Live", "Recorded", "Other", "Tokens in", "Tokens out", "Cost")
DATES, SYSTEM = "Dates (UTC)", "System"
_UNKNOWN = "-"
_MOST_MODELS, _LONGEST_MODEL = 5, 60


def headings(rows: Sequence[Row]) -> list[str]:
    """Of the figures, less those that would say nothing."""
    has = {"Other": bool(total_of(rows).other), SYSTEM: any(row.differs is not None for row in rows)}
    return [heading for heading in (*NUMBERS, DATES, SYSTEM) if has.get(heading, True)]


def figures(tally: Tally, differs: bool | None = None) -> dict[str, str]:
    counts = (tally.turns, tally.live, tally.recorded, tally.other, tally.input_tokens, tally.output_tokens)
    cost = "unknown" if tally.dollars is None else _price(tally.dollars) + "+" * bool(tally.unpriced)
    days = dict.fromkeys(time.date().isoformat() for time in (tally.first, tally.last) if time)
    numbers = [*(_UNKNOWN if count is None else f"{count:,}" for count in counts), cost]
    return dict(zip(NUMBERS, numbers, strict=True)) | {DATES: " to ".join(days) or _UNKNOWN, SYSTEM: verdict(differs)}


def verdict(differs: bool | None) -> str:
    return "" if differs is None else "differs" if differs else "same"


def models(tally: Tally) -> str:
    names = [name if len(name) <= _LONGEST_MODEL else f"{name[:_LONGEST_MODEL]}…" for name in tally.models]
    more = f" and {len(names) - _MOST_MODELS} more" if len(names) > _MOST_MODELS else ""
    return one_line(", ".join(names[:_MOST_MODELS])) + more


def remarks(row: Row) -> str:
    return one_line(" ".join(["Broken."] * row.is_broken + list(row.notes)))


def summary(rows: Sequence[Row]) -> str:
    broken, differing = sum(row.is_broken for row in rows), sum(bool(row.differs) for row in rows)
    chats = sum(row.tally is not None for row in rows)
    parts = [
        _counted(chats, "chat", "chats") or "No chat",
        _counted(len(rows) - chats - broken, "recording", "recordings"),
        _counted(broken, "broken file", "broken files"),
    ]
    sentences = [", ".join(filter(None, parts))]
    if any(row.differs is not None for row in rows):
        sentences.append(f"{_counted(differing, 'has', 'have') or 'None has'} a changed system prompt")
    if unpriced := _counted(total_of(rows).unpriced, "reply has", "replies have"):
        sentences.append(f"{unpriced} no price, so the true cost may be higher")
    return " ".join(f"{sentence}." for sentence in sentences)


def one_line(text: str) -> str:
    """A name can neither steer a terminal nor pose as a further row."""
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def _price(dollars: float) -> str:
    """Always with four places, so that a column of them lines up."""
    return price(dollars) if 0 < dollars < 0.1 else f"${dollars:.4f}"


def _counted(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}" if count else ""
