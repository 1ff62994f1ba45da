"""Prometheus's past as observations: its alerts as events, and queries as readings."""
