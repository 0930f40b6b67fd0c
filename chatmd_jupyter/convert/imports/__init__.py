"""Chats that other programs kept: the exports of ChatGPT and Claude.ai, and the logs of Claude Code."""
