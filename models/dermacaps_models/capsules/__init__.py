"""Capsule layers and routing."""
