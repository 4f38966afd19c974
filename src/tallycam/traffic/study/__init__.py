"""A study's folder, and the corrections that people make to its count."""
