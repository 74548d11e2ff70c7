"""The kinds of model among which `auto` chooses. Each gives `Candidate`s for a `Problem`."""
