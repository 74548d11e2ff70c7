"""Reading labelled images, vectors and texts for pairing tasks."""
