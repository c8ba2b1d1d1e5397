"""Plans for an agent that you already have: one file for each framework, imported only when it is used."""
