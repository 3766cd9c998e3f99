"""Scoring a folder into a run, here or on a Ray cluster."""
