"""Time to accuracy: pdec, DeepXDE, ScimBa and classical solvers."""
