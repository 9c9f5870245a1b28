"""The stored format of a model, its migrations and importers, and the PyTorch network that it opens as."""
