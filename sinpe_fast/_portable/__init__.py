"""The encodings in the operations of the array API standard. No array library is imported."""
