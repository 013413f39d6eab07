"""The work behind `sinpe_fast.torch`. `routes` chooses how a call runs, and `calls` runs it."""
