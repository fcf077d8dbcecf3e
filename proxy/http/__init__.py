"""The caller's side: the server, who may come in, and the shape of an error."""
