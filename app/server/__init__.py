"""`batchlab serve`: where it listens, and the handlers that it adds to Panel's server."""
