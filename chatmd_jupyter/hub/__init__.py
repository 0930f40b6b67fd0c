"""The class gateway: a JupyterHub service that holds a provider's key and the students' budgets."""

from chatmd_jupyter.hub.service import add_gateway

__all__ = ["add_gateway"]
