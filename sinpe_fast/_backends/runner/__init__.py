"""The runner: C that recognises a call which Python has already made, and runs it again.

It accepts a call or declines it. Python owns every rule and every message, and makes each call that
the runner declines. repeats.py holds the records that Python hands over, and entry.pxi is the place
to start reading the C.
"""
