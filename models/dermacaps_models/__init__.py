"""PyTorch networks, their training and their export to a bundle."""
