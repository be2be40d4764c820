"""Rebuilds the ready detector and its model card. See `__main__`."""
