"""Run a recipe on the values of a call: in C if it is a repeat, and otherwise in Python."""
