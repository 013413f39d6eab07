"""Load the checkpoints of a model whose own encoding was replaced with one of our fixed modules.

They hold the old module's table or frequencies. `forms` says what those may look like, `advice`
finds the settings that made one, and `loading` applies both to a state dict.
"""
