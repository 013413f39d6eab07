"""Turn arguments into checked values and plain NumPy arrays."""
