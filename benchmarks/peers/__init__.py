"""Time to accuracy on Burgers and Allen-Cahn: pdec, DeepXDE, ScimBa and a classical solver."""
