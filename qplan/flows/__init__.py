"""Which outside data can reach which argument, worked out from a checked plan.

`statements` walks it and builds a `graph` of what each value is made from, `propagation` sends the sources through
it, and `analysis` gives the answers. The runtime needs only `records`.
"""
