"""Fills a cache ahead of its traffic: from an FAQ, from the origin, or from another store."""
