"""What a network is: elements, names, limits and file readers. Solves nothing."""
