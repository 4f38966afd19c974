"""The detectors of road users."""
