"""The HTTP gateway. Importing this package loads none of the server."""
