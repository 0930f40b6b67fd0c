"""The `local` provider: a GGUF model on this machine, with no key."""
