"""Learning again while the daemon runs: when to, the process that does it, and the versions that come of it."""
