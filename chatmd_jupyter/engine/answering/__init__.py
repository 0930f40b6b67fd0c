"""A turn while it is answered: its requests, its tool steps and its blocks."""
