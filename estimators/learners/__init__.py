"""Running any model that has an update step and a read-out, on a stream or on a fixed sample."""
