"""Runs a student's file in a Python of its own, compiled to WebAssembly, that can reach nothing.

The host runs the true engine. The guest keeps a copy of the server that knows only the past.
"""
