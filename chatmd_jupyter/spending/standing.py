"""What a student has left at the class gateway, in words for the toolbar and for `%chat cost`."""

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


def standing() -> Standing | None:
    """None outside a class."""
    if not gateway.address():
        return None
    try:
        told = gateway.get("standing")
    except ChatError as error:
        return Standing("Budget unknown", [str(error)])
    details = [f"{price(one['left'])} is left of {one['title']} of {price(one['budget'])}." for one in told["budgets"]]
    if told["paused"]:
        return Standing("Paused", [f"Ask {told['contact']} when the class's model will be back.", *details], 0)
    if not (tightest := min(told["budgets"], key=lambda one: one["left"], default=None)):
        return Standing("No limit", [])
    share = tightest["left"] / tightest["budget"] if tightest["budget"] else 0
    return Standing(f"{price(tightest['left'])} left", [*details, f"For more, ask {told['contact']}."], share)
