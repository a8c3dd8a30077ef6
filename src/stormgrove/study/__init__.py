"""Run a recipe's stages and experiments into a run folder.

Import from the modules, so that a light command such as `predict` loads nothing that it does not use.
"""
