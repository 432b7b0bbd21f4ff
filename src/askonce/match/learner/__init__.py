"""What the cache learns from its traffic about which wordings share an answer."""
