"""Commands that stand apart from a site's records: the demo, `doctor`, `capture`, `faces` and `cluster`."""
