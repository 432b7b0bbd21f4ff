"""Deciding whether the answer to one question serves another."""
