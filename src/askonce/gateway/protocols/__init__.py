"""One module per wire protocol. None of them does any I/O."""
