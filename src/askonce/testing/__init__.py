"""Contract suites that any back end must pass. They need pytest."""
