"""One function for each kind of figure, from finished numbers. Import from the modules."""
