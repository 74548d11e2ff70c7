"""From a sweep file to its jobs, figures, shards and expected time."""
