"""Finding road users."""
