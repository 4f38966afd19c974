"""Trying the product and the machine out."""
