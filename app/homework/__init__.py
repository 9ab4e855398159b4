"""Homework for a class: a sheet and a worked solution for each student, and one key."""

from batchlab.app.homework.handouts import homework_files

__all__ = ["homework_files"]
