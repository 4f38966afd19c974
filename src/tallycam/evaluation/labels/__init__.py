"""Reading the label files that evaluation and training use."""
