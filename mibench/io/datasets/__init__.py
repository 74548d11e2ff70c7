"""Reading labelled images and vectors for pairing tasks."""
