"""The processes that simulate for a server's visitors, with their queues and their cache."""
