"""Readings to events: thresholds, changes of slope, operating states, level shifts, dead sensors and soft sensors."""
