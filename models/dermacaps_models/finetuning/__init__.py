"""Carrying on from a bundle: its settings and its weights, and how the result compares."""
