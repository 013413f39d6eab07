"""The work behind `sinpe_fast.sklearn`."""
