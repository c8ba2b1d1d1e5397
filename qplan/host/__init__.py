"""A host for Amplifier's modules: its five protocols, a coordinator, hooks, bundles and sessions."""
