"""How facts are put on a page: the template engine, its filters, and chart geometry."""
