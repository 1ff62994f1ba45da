"""Discriminant chronicles: DCM-MD (Buša, Dauxais, Ecklebe, Dropka and Holeňa, 2020)."""
