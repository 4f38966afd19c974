"""Small models that train in NumPy alone."""
