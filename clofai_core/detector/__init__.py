"""A detector and its parts: a backbone, a head, a calibration, and a measure of how unfamiliar an image is."""
