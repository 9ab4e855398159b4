"""The KV cache: how many blocks a request takes, and the pools that hand them out."""
