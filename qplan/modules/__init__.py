"""The forms that a module can take, the one description that they all become, and the registry."""
