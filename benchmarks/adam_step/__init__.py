"""The cost of an Adam step in pdec, DeepXDE and JAX."""
