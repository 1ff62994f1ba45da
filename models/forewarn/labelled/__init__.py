"""What every method that tells labelled examples apart needs: the examples, a test of chance, and a linear model."""
