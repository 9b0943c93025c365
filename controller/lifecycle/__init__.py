"""The steps of a resource's life that all kinds share. Nothing here names a kind."""
