"""Having a model write plans: the prompt, providers, repair, replanning and the decoding grammar."""
