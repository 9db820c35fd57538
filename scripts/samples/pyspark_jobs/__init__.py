"""A user's own package, whose name only looks like PySpark's."""
