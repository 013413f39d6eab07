"""Work out what follows from the shapes, strides, dtypes and settings of a call: its recipe."""
