"""Observations: the columnar batch, and how files and records become one."""
