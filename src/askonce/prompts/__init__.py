"""Reads a request to a model into its parts, the same way for every protocol and framework."""
