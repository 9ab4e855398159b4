"""Exercises and homework, set and marked by the simulator."""
