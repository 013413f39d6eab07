"""Compute a call: plan it, run it, and share the machine's threads and memory."""
