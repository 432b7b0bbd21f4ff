"""Miss diagnosis: why a known question missed, and which setting would make it hit. No I/O."""
