"""The .chat.md format: text, blocks, notebooks and attachments."""
