"""A first look at an export: how to read it, what is in it, and a configuration for it."""
