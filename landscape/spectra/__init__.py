"""What products with a symmetric matrix tell about its eigenvalues. Knows nothing of networks."""
