"""Measuring a count's error against a blind manual count of randomly drawn periods."""
