"""Markdown as models write it: the streaming parser, code blocks and the preserver."""
