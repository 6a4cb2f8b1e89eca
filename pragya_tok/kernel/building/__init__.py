"""Turn a `Recipe` into the tables that compiled code reads."""
