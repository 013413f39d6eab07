"""Give one transformers model our RoPE.

Such a model has a rotary module, which makes cos and sin once a step, and attention modules, which
pass them to a function of their file. Both kinds get a subclass: the first then hands on the
positions, and the second calls our function. Nothing that other models share is touched.
"""
