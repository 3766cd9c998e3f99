"""The stages of the pipeline: plain functions from arrays to arrays."""
