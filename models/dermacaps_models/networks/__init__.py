"""The networks that stand before the capsules."""
