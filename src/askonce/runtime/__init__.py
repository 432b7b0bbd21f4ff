"""How work is run: steps for sync and async callers alike, and background workers."""
