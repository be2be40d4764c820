"""What an image file says of its own origin: signed Content Credentials, and unsigned claims. Imports no torch."""
