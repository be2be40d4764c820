"""CLOFAI Lab: continual learning for real-versus-fake image detectors."""
