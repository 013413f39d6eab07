"""The threads, the memory and the files that calls use."""
