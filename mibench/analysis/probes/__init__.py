"""How much each layer of a torch model tells about the labels."""
