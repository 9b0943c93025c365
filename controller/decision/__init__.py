"""The data that goes into a decision and comes out of it."""
