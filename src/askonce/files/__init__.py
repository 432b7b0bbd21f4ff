"""Reads users' logs and FAQs, for `replay`, `tune` and `warm`. Start at `rows.UserFile`."""
