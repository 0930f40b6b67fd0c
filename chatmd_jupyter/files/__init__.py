"""Writing to files that people are editing."""
