"""Styles, scripts, page templates and teaching text."""
