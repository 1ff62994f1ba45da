"""TOM4L (Benayadi and Le Goc, 2010): transition counts, relations and signatures."""
