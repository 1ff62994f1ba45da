"""Readers of stream formats. What a record yields never depends on its neighbours."""
