"""Tables of cases by subject, which catalog.py gathers."""
