"""Teaching a finished detector, proving what that changed, and taking it elsewhere."""
