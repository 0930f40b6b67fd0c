"""What was spent, by model, as `%chat cost` shows it."""

from chatmd_jupyter.config import Settings
from chatmd_jupyter.control_codes import printable
from chatmd_jupyter.document.footer import price
from chatmd_jupyter.spending.budget import Caps
from chatmd_jupyter.spending.ledger import Charge, by_model
from chatmd_jupyter.spending.standing import standing


def report(owners: list[str], settings: Settings) -> str:
    caps = Caps.of(settings, None)
    sections = {"Since this kernel started": by_model(owners), "Today, in all your chats": by_model()}
    lines = [line for title, rows in sections.items() for line in _section(title, rows)]
    lines += [f"{cap.name.capitalize()}: {price(cap.dollars)}" for cap in (caps.chat, caps.day) if cap]
    if left := standing():
        lines += [f"At the class gateway: {left.summary}", *(f"  {printable(line)}" for line in left.details)]
    return "\n".join(lines)


def _section(title: str, rows: list[tuple[int, Charge]]) -> list[str]:
    costs = [charge.cost for _, charge in rows]
    total = f"{'at least ' * (None in costs)}{price(sum(filter(None, costs)))}"
    width = max((len(charge.model) for _, charge in rows), default=0)
    return [
        f"{title}: {total if rows else 'no request'}",
        *(
            f"  {one.model:<{width}}  {'no price' if one.cost is None else price(one.cost):>9}  "
            f"{count} request{'s' * (count != 1)}, {one.input_tokens:,} tokens in, {one.output_tokens:,} out"
            for count, one in rows
        ),
    ]
