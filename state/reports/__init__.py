"""Figures and exports, read from the record."""
