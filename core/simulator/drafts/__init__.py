"""Speculative decoding: a replica whose decoding requests each bring a few guessed tokens."""
