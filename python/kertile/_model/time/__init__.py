"""The part of the centre that depends on when a row happened."""
