"""`spiritlevel demo`: the real proxy and store, with a script in place of every model."""
