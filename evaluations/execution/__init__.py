"""Running jobs: protocols, units of work, and the engines that carry them out."""
