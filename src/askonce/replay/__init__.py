"""Replays a log of questions through an empty cache, to measure and tune it."""
