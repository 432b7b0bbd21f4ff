"""askonce beside its peers and the physical limit. See docs/measurements.md."""
