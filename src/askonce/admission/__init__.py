"""Reads a request or a reply to tell whether it may be cached, and for how long."""
