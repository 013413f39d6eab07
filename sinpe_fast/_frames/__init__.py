"""The work behind `sinpe_fast.frames`: one core, and an adapter for each engine."""
