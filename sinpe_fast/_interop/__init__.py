"""Our neighbours in the process, above all torch. None is imported until the user has done so."""
