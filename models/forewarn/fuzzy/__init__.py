"""MOSSFARM: fuzzy rules, and the lagged readings that determine an output."""
