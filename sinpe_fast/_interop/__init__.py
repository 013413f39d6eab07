"""Support for other libraries, chiefly torch. None is imported until the user has imported it."""
