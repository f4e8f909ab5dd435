"""The one low-level language that every back end runs, with its guards and passes."""
