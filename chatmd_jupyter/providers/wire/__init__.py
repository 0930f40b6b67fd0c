"""The three wire protocols, each a request body and a reader of its events. None of them does any I/O."""
