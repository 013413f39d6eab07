"""Periodic features, and all that knows about calendars: columns, times, zones and periods."""
