"""Periodic and sinusoidal features of a column, for `periodic`, frames and scikit-learn."""
