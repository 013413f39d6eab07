"""Reading a column of any library: its values, the missing ones, times and zones."""
