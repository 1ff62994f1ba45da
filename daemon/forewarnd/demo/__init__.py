"""A simulated plant, and the demonstration that runs the daemon on it."""
