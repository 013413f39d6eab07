"""One file for each family of calls. Each checks, prepares, and calls the engine."""
