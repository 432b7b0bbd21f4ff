"""The HTTP API under /askonce/v1/, for services that compute their own values."""
