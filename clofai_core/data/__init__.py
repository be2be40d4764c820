"""Image sets, the views of them that training uses, and one reader for each source. Nothing here imports torch."""

NAMED = ("demo", "clofai")  # the sources that are not paths
MAX_SIZE = 256  # of a view's images, in pixels
