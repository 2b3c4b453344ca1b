"""The keys of scenario files, and reading them."""
