"""One turn of a conversation, from a document to a reply."""
