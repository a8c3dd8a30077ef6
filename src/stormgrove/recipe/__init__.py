"""The typed settings of a study. Import from the modules, so that light commands stay light."""
