"""The way of a request, written once for sync and async callers."""
