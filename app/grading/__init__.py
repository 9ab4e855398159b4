"""Marks the files that students hand in for the scheduler lab, and reports the marks."""
