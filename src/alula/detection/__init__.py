"""Finding the animals in one image: with a detector, in tiles, or from a file of boxes."""
