"""All that happens before a request goes: its settings, its variables, its key, and whether it fits."""
