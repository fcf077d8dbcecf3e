"""SQLite and PostgreSQL behind one interface, and the stored format's number."""
