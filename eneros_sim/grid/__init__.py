"""What a network is: its elements, limits and operating data. Solves nothing."""
