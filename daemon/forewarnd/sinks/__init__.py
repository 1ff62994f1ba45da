"""Where alerts and refused records go."""
