"""The shipped bundle and its model card, as package data."""
