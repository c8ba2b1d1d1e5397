"""What compiled plans run on: the context, dispatch, policies, concurrency, limits, events and control."""
