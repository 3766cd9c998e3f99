"""How good a run's answers are: metrics, calibration and the report."""
