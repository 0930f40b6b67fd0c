"""The tables that rows are read from: in memory, in a file, or on a cluster."""
