"""What surrounds a question, and the two rules for serving an answer across it."""
