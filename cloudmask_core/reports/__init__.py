"""HTML pages and CSV tables that people read."""
