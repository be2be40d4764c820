"""EfficientNet's arithmetic on a CPU, in a few passes over memory. Tests hold it equal to torchvision's."""
