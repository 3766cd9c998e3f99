"""Fitting the scope stage: which images a bundle refuses, and which it warns of."""
