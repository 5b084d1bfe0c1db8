"""Matrix products and factorisations, which are the same for every model."""
