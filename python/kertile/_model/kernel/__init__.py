"""The centre's kernel, and how it is learned."""
