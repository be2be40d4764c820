"""Questions put to a trained detector: robustness, diagnosis, and labelled data."""
