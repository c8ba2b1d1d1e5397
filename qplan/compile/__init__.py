"""A checked tree to Python code objects, by way of Python's `ast`."""
