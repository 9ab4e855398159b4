"""The server: sockets, visitors, and the workers that simulate for them."""
