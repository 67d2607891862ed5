"""Monotone constraints: a layer that is monotone by construction, and mimics the free model."""
