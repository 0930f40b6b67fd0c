"""What a student has left at the class gateway, in words for the toolbar and for `%chat cost`."""

import math
from dataclasses import dataclass

from chatmd_jupyter.config import gateway
from chatmd_jupyter.document.footer import price
from chatmd_jupyter.errors import ChatError


@dataclass(frozen=True)
class Standing:
    """`share` is what is left of the tightest budget, from 0 to 1, where there is one."""

    summary: str
    details: list[str]
    share: float | None = None
    dollars: float | None = None


def standing() -> Standing | None:
    """None outside a class."""
    if not gateway.address():
        return None
    try:
        told = gateway.get("standing")
    except ChatError as error:
        return Standing("Budget unknown", [str(error)])
    details = [f"{_left(one['left'])} of {price(one['budget'])} is left in {one['title']}." for one in told["budgets"]]
    if told["paused"]:
        return Standing("Paused", [f"Ask {told['contact']} when the class's model will be back.", *details], 0)
    if not (tightest := min(told["budgets"], key=lambda one: one["left"], default=None)):
        return Standing("No limit", [])
    share = tightest["left"] / tightest["budget"] if tightest["budget"] else 0
    details.append(f"For more, ask {told['contact']}.")
    return Standing(f"{_left(tightest['left'])} left", details, share, tightest["left"])


def _left(dollars: float) -> str:
    """Rounded down, so that it never promises more than there is."""
    return price(math.floor(round(dollars * 100, 6)) / 100 if dollars >= 0.1 else dollars)
