"""Metrics, spans and logs. None of them holds a question, an answer or a key."""
