"""The grammar of the spec language, shipped as package data."""
